package credentials

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const (
	signInTable frontier.Table = "sign-in"
	signInKey   string         = "crawl"
)

// signIns is what a state remembers of being signed in, besides cookies. It holds no
// secret. Its JSON names are part of the state's format.
type signIns struct {
	Given     []string          `json:"given,omitzero"`     // the kinds of credentials for the start URLs
	Posted    []string          `json:"posted,omitzero"`    // the domains where a form has signed the crawl in
	Witnesses map[string]string `json:"witnesses,omitzero"` // by domain: a page that offered to sign out
	Private   map[string]string `json:"private,omitzero"`   // failing that, one that a stranger did not get
}

// storedSignIns is the signIns of a Keeper, and whether the state has them yet.
type storedSignIns struct {
	mu       sync.Mutex
	kept     signIns
	unsaved  bool
	warnings []string
}

// recall compares the credentials of this run with those of the last.
func (k *Keeper) recall(given []string) {
	if !k.Durable {
		return
	}
	stored, err := k.Frontier.Get(k.Ctx, signInTable, signInKey)
	if k.Fail(err) {
		return
	}
	if stored != nil {
		if err := json.Unmarshal(stored, &k.kept); err != nil {
			k.Fail(fmt.Errorf("the state's note of credentials is damaged: %w", err))
		}
	}
	for _, domain := range k.kept.Posted {
		k.markSignedIn(domain)
	}
	missing := slices.DeleteFunc(slices.Clone(k.kept.Given), func(kind string) bool { return slices.Contains(given, kind) })
	// A new kind in place of an old one is another way in, and no loss.
	if len(missing) > 0 && len(given)+len(missing) == len(k.kept.Given) {
		k.lacks(strings.Join(missing, " and "))
	} else if !slices.Equal(given, k.kept.Given) {
		k.kept.Given, k.unsaved = given, true
	}
}

// lacks notes, once, that an earlier run had credentials that this one has not.
func (k *Keeper) lacks(what string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.signedOut.Swap(true) {
		k.warnings = append(k.warnings, "an earlier run was given "+what+" and this one is not, so it is signed out; to crawl as a stranger, use a new state")
	}
}

// notePosted marks the crawl as signed in at u's domain, for later runs too, since they have its cookies.
func (k *Keeper) notePosted(u string) {
	domain := weburl.DomainOf(u)
	k.markSignedIn(domain)
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.Contains(k.kept.Posted, domain) {
		k.kept.Posted, k.unsaved = append(k.kept.Posted, domain), true
	}
}

// Witness returns the last page of u's domain that offered to sign out or, if private, that
// a stranger did not get. It is from this run or an earlier one, or "".
func (k *Keeper) Witness(u string) (page string, private bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if page = k.kept.Witnesses[weburl.DomainOf(u)]; page != "" {
		return page, false
	}
	return k.kept.Private[weburl.DomainOf(u)], true
}

// SetWitness remembers u for [Keeper.Witness].
func (k *Keeper) SetWitness(u string, private bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	pages := &k.kept.Witnesses
	if private {
		pages = &k.kept.Private
	}
	if *pages == nil {
		*pages = map[string]string{}
	}
	(*pages)[weburl.DomainOf(u)], k.unsaved = u, true
}

// Save adds to the next checkpoint what a later run will need, and passes on any warning.
func (k *Keeper) Save(warn func(string)) error {
	if err := k.saveCookies(); err != nil {
		return err
	}
	k.mu.Lock()
	warnings, unsaved := k.warnings, k.unsaved && k.Durable
	stored, _ := json.Marshal(k.kept) // it holds only plain data
	k.warnings, k.unsaved = nil, false
	k.mu.Unlock()
	for _, warning := range warnings {
		warn(warning)
	}
	if !unsaved {
		return nil
	}
	return k.Frontier.Put(signInTable, signInKey, stored)
}
