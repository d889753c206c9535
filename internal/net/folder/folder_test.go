package folder

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func open(t *testing.T, cleanURLs bool) *Site {
	t.Helper()
	dir := t.TempDir()
	files := fstest.MapFS{"secret.html": {Data: []byte("secret")}}
	for _, name := range []string{"index.html", "guide/index.html", "a b#é:.HTM", "page.html", "empty/logo.png", "s.css"} {
		files["site/"+name] = &fstest.MapFile{Data: []byte(name)}
	}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("../secret.html", filepath.Join(dir, "site", "out.css")); err != nil {
		t.Skip(err)
	}
	root, err := os.OpenRoot(filepath.Join(dir, "site"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	site, err := New(Files(root), "a.test/docs", cleanURLs)
	if err != nil {
		t.Fatal(err)
	}
	return site
}

const base = "https://a.test/docs"

func answer(site *Site, target string) string {
	resp, err := site.RoundTrip(httptest.NewRequest(http.MethodGet, base+target, nil))
	if errors.Is(err, ErrUnreadable) {
		return "unreadable"
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", strings.TrimPrefix(resp.Header.Get("Location"), base), string(body)))
}

func TestAnswers(t *testing.T) {
	site := open(t, false)
	for target, want := range map[string]string{
		"": "301 /index.html", "/": "301 /index.html", "/guide": "301 /guide/index.html", "/guide//": "301 /guide/index.html",
		"/s.css?v=2": "301 /s.css", "/s.css": "200 s.css", "/empty/logo.png?v=2": "200", "/a%20b%23%C3%A9:.HTM": "200 a b#é:.HTM",
		"/empty/": "404", "/page": "404", "/page.html/": "404", "/%00": "404", "/%FF": "404", "/" + strings.Repeat("x", 300): "404",
		"/..%2Fsecret.html": "404", "/out.css": "unreadable",
	} {
		if got := answer(site, target); got != want {
			t.Errorf("%q: got %q, want %q", target, got, want)
		}
	}
	if got := answer(open(t, true), "/page"); got != "301 /page.html" {
		t.Errorf("a clean URL gave %q", got)
	}
}

func TestPagesAndBounds(t *testing.T) {
	site := open(t, false)
	pages, err := site.Pages()
	if want := []string{base + "/a%20b%23%C3%A9:.HTM", base + "/guide/index.html", base + "/index.html", base + "/page.html"}; !slices.Equal(pages, want) {
		t.Errorf("pages %q, %v", pages, err)
	}
	for u, want := range map[string]bool{base: true, base + "?q": true, base + "/a": true, base + "2/": false, "https://a.test/": false, "http://a.test/docs/a": true} {
		if site.Holds(u) != want {
			t.Errorf("Holds(%s) is not %v", u, want)
		}
	}
}

func TestABrowserGetsEveryFileWhole(t *testing.T) {
	resp, err := open(t, false).Load(httptest.NewRequest(http.MethodGet, base+"/empty/logo.png?v=2", nil))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != "empty/logo.png" || resp.Header.Get("Content-Type") != "image/png" {
		t.Errorf("got %q as %v", body, resp.Header)
	}
}

func TestRedirects(t *testing.T) {
	files := fstest.MapFS{"index.html": {}, "kept.html": {}, "forced.html": {}, "v3/index.html": {}, "_redirects": {Data: []byte("\ufeff" + strings.Join([]string{
		"/latest/ /v3/  # the newest", "# /comment /v3/", "/lonely", "/kept.html /v3/", "/forced.html /v3/ 301!", "/v3/index.html /v3/ 301!",
		"/news/* /blog/:splat 302", "/:year/:slug/old /:slug-:year#top", "/shop id=:id /item/:id", "/caf%C3%A9 https://b.test:8080/", "/closed /index.html 410",
		"/members /v3/ 302 Role=admin", "/de /v3/ Language=de", "https://b.test/* /v3/ 301!", "https://a.test/docs/full /docs/v3/", "/app/* /app/none.html 200",
	}, "\r\n"))}}
	site, _ := New(files, base, false)
	if pages, err := site.Pages(); err != nil || len(pages) != 3 || slices.Contains(pages, base+"/forced.html") {
		t.Errorf("pages %q, %v", pages, err)
	}
	for target, want := range map[string]string{
		"/latest": "302 /v3/", "/latest/?q": "302 /v3/", "/Latest": "404", "/comment": "404", "/lonely": "404",
		"/kept.html": "200", "/forced.html": "302 /v3/", "/v3/index.html": "200",
		"/news": "302 /blog/", "/news/a%20b/c": "302 /blog/a%20b/c", "/newsy": "404", "/2020/tide/old/": "302 /tide-2020#top",
		"/shop?id=7": "302 /item/7", "/shop": "404", "/caf%C3%A9": "302 https://b.test:8080/", "/closed": "410",
		"/members": "404", "/de": "404", "/full": "302 /v3/", "/app/a": "302 /app/none.html", "/app/none.html": "404",
	} {
		if got := answer(site, target); got != want {
			t.Errorf("%q: got %q, want %q", target, got, want)
		}
	}
}

func TestNameThatIsNotUTF8(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	if err := errors.Join(root.Mkdir("\xe9t\xe9", 0o700), root.WriteFile("\xe9t\xe9/caf\xe9.html", []byte("read"), 0o600)); err != nil {
		t.Skip(err)
	}
	site, _ := New(Files(root), base, false)
	if pages, err := site.Pages(); len(pages) != 1 || answer(site, strings.TrimPrefix(pages[0], base)) != "200 read" {
		t.Errorf("pages %q, %v", pages, err)
	}
}
