package linkcheck

import (
	"bytes"
	"net/url"
	"slices"

	"github.com/zeebo/xxh3"
)

// Fragment returns the part of a link, as written, that must name an element of
// its page. That is nothing for "#", "#top", a text fragment, and "#/route" or
// "#!route", which are a script's to read.
func Fragment(ref []byte) []byte {
	_, fragment, _ := bytes.Cut(ref, []byte("#"))
	fragment = bytes.TrimRightFunc(fragment, func(r rune) bool { return r <= ' ' })
	fragment, _, _ = bytes.Cut(fragment, []byte(":~:"))
	if len(fragment) == 0 || fragment[0] == '/' || fragment[0] == '!' || bytes.EqualFold(fragment, []byte("top")) {
		return nil
	}
	return fragment
}

// Targets are the ids and anchor names of a page, as sorted hashes.
type Targets []uint64

// NewTargets never returns nil, which is left to mean a page that was not read.
func NewTargets(names [][]byte) Targets {
	targets := make(Targets, len(names))
	for i, name := range names {
		targets[i] = xxh3.Hash(name)
	}
	slices.Sort(targets)
	return targets
}

// Has reports whether a fragment names one of the targets, as it is written or
// percent-decoded. GitHub and its like put "user-content-" before the ids in a
// README, and a script finds them.
func (t Targets) Has(fragment []byte) bool {
	has := func(name string) bool {
		_, found := slices.BinarySearch(t, xxh3.HashString(name))
		return found
	}
	if has(string(fragment)) {
		return true
	}
	decoded, err := url.PathUnescape(string(fragment))
	encoded := (&url.URL{Fragment: string(fragment)}).EscapedFragment() // as a browser first tries it
	return has(encoded) || err == nil && (has(decoded) || has("user-content-"+decoded))
}
