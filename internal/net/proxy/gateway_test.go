package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle"
)

func TestGatewayLinksPointBack(t *testing.T) {
	r := newRig(t, gateway, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", r.FormValue("to"))
		w.Header().Set("Link", fmt.Sprintf(`<%s>; rel=next; title="a \" <b>", <%[1]s>; rel=last`, r.FormValue("to")))
		fmt.Fprint(w, r.Host+r.URL.EscapedPath())
	}, func(c *Config, _ *autothrottle.Settings) { c.Upstream.Path, c.Password = "/v1/", "password" })

	for _, path := range []string{"/", "/items", "/passwords/items", "/items/password"} {
		if got := r.get(path); got.StatusCode != http.StatusForbidden || r.Counts().Requests > 0 {
			t.Errorf("%s: got %s", path, got.Status)
		}
	}
	r.base += "/password"
	site := r.site.URL
	for to, want := range map[string]string{
		site + "/v1/items?page=2&a=%2F#top": r.base + "/items?page=2&a=%2F#top",
		site + "/v1":                        r.base,
		"/v1/x%2Fy":                         r.base + "/x%2Fy",
		"other":                             r.base + "/a%2Fb/other",
		"?page=2":                           r.base + "/a%2Fb/c?page=2",
		"/v10/items":                        site + "/v10/items",
		"//other.test/v1/items":             "https://other.test/v1/items",
		"https://other.test/v1/./items":     "https://other.test/v1/./items",
		"https://127.0.0.1/v1/items":        "https://127.0.0.1/v1/items",
	} {
		got := r.get("/a%2Fb/c?to=" + url.QueryEscape(to))
		link := fmt.Sprintf(`<%s>; rel=next; title="a \" <b>", <%[1]s>; rel=last`, want)
		if got.Header.Get("Location") != want || got.Header.Get("Link") != link || got.text != strings.TrimPrefix(site, "https://")+"/v1/a%2Fb/c" {
			t.Errorf("%s: got %v and %q, want %s", to, got.Header, got.text, want)
		}
	}
}
