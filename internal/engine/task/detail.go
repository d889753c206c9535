package task

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/http/httpguts"

	"github.com/autothrottle/autothrottle/internal/engine/trap"
)

// Detail is what a queued URL carries besides its depth. Its JSON names are part of the state's format.
type Detail struct {
	Start    bool        `json:"start,omitzero"`
	Sitemap  int         `json:"sitemap,omitzero"` // 1 for a sitemap, plus one for each index above it
	Listed   int         `json:"listed,omitzero"`  // the Sitemap of the sitemap that lists it as a page
	Dated    int64       `json:"dated,omitzero"`   // its date there, which is only ever compared
	Probe    bool        `json:"probe,omitzero"`   // no link has led to it, and it is requested only to learn whether it is gone
	Again    bool        `json:"again,omitzero"`   // it failed in an earlier run, and is requested once more
	Overlong bool        `json:"overlong,omitzero"`
	Asset    int         `json:"asset,omitzero"` // 1 for a file that a page loads, plus one for each style sheet between
	Frame    bool        `json:"frame,omitzero"` // it is an asset that is a page too
	Acts     bool        `json:"acts,omitzero"`  // by its link's markup or text, it would act for a user who is signed in
	Series   trap.Series `json:"series,omitzero"`
	Own      *Request    `json:"own,omitzero"`    // unless it is a plain link
	Paging   *Paging     `json:"paging,omitzero"` // if it is a page of a list

	// After a redirect:
	From   string `json:"from,omitzero"`
	Hops   int    `json:"hops,omitzero"`
	Status int    `json:"status,omitzero"` // of the last response
	Left   string `json:"left,omitzero"`   // the identity of an earlier page that has sent it away; see package history
	AsGET  bool   `json:"get,omitzero"`    // a redirect has dropped Own's method and body
}

// A Request is one that the caller or a browser has made up, but for its URL.
type Request struct {
	Method   string      `json:"method"`
	Header   http.Header `json:"header,omitzero"`
	Body     []byte      `json:"body,omitzero"`
	Exempt   bool        `json:"exempt,omitzero"`
	Tag      string      `json:"tag,omitzero"`
	Reads    bool        `json:"reads,omitzero"`    // it changes nothing, whatever its method
	Password bool        `json:"password,omitzero"` // its body holds one
}

// Paging is how far the walk through a list has come. Package paging fills it in.
type Paging struct {
	Page    int      `json:"page,omitzero"`    // from 0
	Rows    []string `json:"rows,omitzero"`    // their selectors, unless the whole page stands for them
	JSON    bool     `json:"json,omitzero"`    // the first page was JSON
	First   uint64   `json:"first,omitzero"`   // a digest of the first page's rows
	Last    uint64   `json:"last,omitzero"`    // and of the last page's
	Words   uint64   `json:"words,omitzero"`   // without Rows, a digest of the last page but for its numbers
	Alike   int      `json:"alike,omitzero"`   // how many pages in a row have had it
	Guessed bool     `json:"guessed,omitzero"` // this may be the first page again, under its number
}

// FromStart reports whether the request follows from the start URLs and the settings alone.
// A refresh makes it anew, since an earlier body or cursor may no longer hold.
func (d Detail) FromStart() bool { return d.Paging != nil || d.Own != nil && d.Own.Reads }

// The first bytes of the short payloads that most links, and a sitemap's pages, have.
const seriesOnly, listedOnly = 's', 'l'

// Payload returns d as the frontier stores it.
func (d Detail) Payload() []byte {
	switch d {
	case Detail{}:
		return nil
	case Detail{Listed: d.Listed}:
		return []byte{listedOnly, byte(d.Listed)}
	case Detail{Listed: d.Listed, Dated: d.Dated}:
		return binary.AppendVarint([]byte{listedOnly, byte(d.Listed)}, d.Dated)
	case Detail{Series: d.Series}:
		return binary.AppendUvarint([]byte{seriesOnly}, uint64(d.Series))
	}
	payload, _ := json.Marshal(d) // it holds only plain data
	return payload
}

// ParseDetail undoes Payload.
func ParseDetail(payload []byte) (Detail, error) {
	switch {
	case len(payload) == 0:
		return Detail{}, nil
	case payload[0] == listedOnly && len(payload) >= 2:
		dated, _ := binary.Varint(payload[2:]) // zero if there is none
		return Detail{Listed: int(payload[1]), Dated: dated}, nil
	case payload[0] == seriesOnly:
		series, _ := binary.Uvarint(payload[1:])
		return Detail{Series: trap.Series(series)}, nil
	}
	var d Detail
	if err := json.Unmarshal(payload, &d); err != nil {
		return Detail{}, fmt.Errorf("a queued URL is damaged: %w", err)
	}
	return d, nil
}

// NewRequest returns a request with canonical header names, or says why it cannot be sent.
func NewRequest(method string, header http.Header, body []byte) (*Request, error) {
	r := &Request{Method: cmp.Or(method, http.MethodGet), Body: body}
	if !httpguts.ValidHeaderFieldName(r.Method) || r.Method == http.MethodConnect {
		return nil, errors.New("a request with an invalid method")
	}
	if err := CheckHeader(header); err != nil {
		return nil, fmt.Errorf("a request whose header %w", err)
	}
	if len(header) > 0 {
		r.Header = http.Header{}
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			r.Header.Add(name, value)
		}
	}
	return r, nil
}

// CheckHeader says why a header cannot be sent. It never quotes a value, which may be a secret.
func CheckHeader(header http.Header) error {
	for name, values := range header {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return fmt.Errorf("has the invalid name %q", name)
		case strings.EqualFold(name, "Content-Length"), strings.EqualFold(name, "Transfer-Encoding"):
			return fmt.Errorf("sets %s, which follows from the body", name)
		case slices.ContainsFunc(values, func(v string) bool { return !httpguts.ValidHeaderFieldValue(v) }):
			return fmt.Errorf("has a control character in %s", name)
		}
	}
	return nil
}

// Identity is the same for two requests that are the same: u itself, for a plain GET. r may be nil.
func (r *Request) Identity(u string) string {
	if r == nil || r.Method == http.MethodGet && len(r.Body) == 0 {
		return u
	}
	return fmt.Sprintf("%s %x %s", r.Method, xxh3.Hash128(r.Body).Bytes(), u)
}

// Identity is that of the present hop.
func (t *Task) Identity() string {
	if t.AsGET {
		return t.URL
	}
	return t.Own.Identity(t.URL)
}

// AsQueued returns t's detail without what belongs to this one attempt.
func (t *Task) AsQueued() Detail {
	d := t.Detail
	d.Again, d.Probe, d.Dated, d.From, d.Hops, d.Status, d.Left, d.AsGET = false, false, 0, "", 0, 0, "", false
	return d
}

// Priority is the one that t was first queued with. A failed URL is queued again one higher.
func (t *Task) Priority() int {
	if t.Again {
		return t.Entry.Priority - 1
	}
	return t.Entry.Priority
}

// SitemapPriority puts a sitemap before pages and their assets, in a crawl that notes the dates in it.
const SitemapPriority = 2

// posted returns a digest of the request's body, or zero if it has none or one that holds a password.
func (t *Task) posted() uint64 {
	if t.Own == nil || len(t.Own.Body) == 0 || t.Own.Password || t.AsGET {
		return 0
	}
	return xxh3.Hash(t.Own.Body) | 1
}
