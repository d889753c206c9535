package weburl

import (
	"bytes"
	"strings"
)

// Route returns the part of ref's fragment that names a page of a scripted
// application, as "#/install" and "#!install" do, or nothing. Added to a
// canonical URL, it makes that page's address. The application's root has none.
func Route(ref []byte) []byte {
	_, fragment, _ := bytes.Cut(ref, []byte("#"))
	fragment, _, _ = bytes.Cut(bytes.TrimSpace(fragment), []byte("#")) // an anchor within the page
	if len(fragment) == 0 || fragment[0] != '/' && fragment[0] != '!' || len(bytes.Trim(fragment, "!/")) == 0 || len(fragment) > MaxLength {
		return nil
	}
	return appendQuery([]byte("#"), fragment)
}

// WithoutRoute returns the canonical URL in a page's address.
func WithoutRoute(address string) string {
	u, _, _ := strings.Cut(address, "#")
	return u
}
