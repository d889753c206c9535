package task

import (
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

func TestReferer(t *testing.T) {
	long := "https://a.test/" + strings.Repeat("x", maxReferer)
	for _, c := range [][3]string{
		{"https://a.test/p?q=1#/route", "https://a.test/x", "https://a.test/p?q=1"},
		{"https://a.test/p?q=1", "https://a.test:8443/x", "https://a.test/"},
		{"http://a.test/p", "https://a.test/x", "http://a.test/"},
		{"https://a.test/p", "http://a.test/x", ""},
		{long, "https://a.test/x", "https://a.test/"},
		{"http://folder.invalid/p", "https://a.test/", ""},
	} {
		found := Task{Entry: frontier.Request{URL: c[1], Referrer: ShortReferrer(c[0], c[1])}}
		if got := Referer(found.Referrer(), c[1]); got != c[2] || found.Referrer() != c[0] {
			t.Errorf("from %.40s to %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
