package output_test

import (
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/crawl/output"
)

var seeds = flag.Int("seeds", 12, "how many stories of nightly runs to try")

const origin = "http://a.test"

// An article is a page of the site. Each has an image, and a copy that differs only in its URL.
type article struct {
	id, edition int
	path        string
	parent      int  // the article that links to it; 0 is the home page
	app         bool // its text and links come from an API, so they take a browser
}

// A site changes and fails at random. It is its own transport.
type site struct {
	rng        *rand.Rand
	articles   map[int]*article
	count      int
	left       map[string]http.HandlerFunc // what a path that was an article answers now
	stale      []string                    // those of them that the home page still links to
	failing    map[string]http.HandlerFunc
	validators bool
	told       []string
}

func newSite(seed int) *site {
	s := &site{rng: rand.New(rand.NewPCG(uint64(seed), 0)), left: map[string]http.HandlerFunc{}, articles: map[int]*article{0: {path: "/"}}}
	s.validators = s.rng.IntN(3) > 0
	for range 9 {
		s.add()
	}
	return s
}

func pick[T any](s *site, of ...T) T { return of[s.rng.IntN(len(of))] }
func (s *site) ids() []int           { return slices.Sorted(maps.Keys(s.articles)) }

func (s *site) add() {
	s.count++
	s.articles[s.count] = &article{id: s.count, path: fmt.Sprint("/p/", s.count), parent: pick(s, 0, pick(s, s.ids()...)), app: s.rng.IntN(4) == 0}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func moved(to string, code int) http.HandlerFunc { return http.RedirectHandler(to, code).ServeHTTP }

func markup(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, text)
	}
}

func (s *site) change() {
	a, what := s.articles[pick(s, s.ids()[1:]...)], pick(s, "edit", "edit", "add", "rename", "404", "home", "error page", "noindex", "stub")
	s.told = append(s.told, what+" "+a.path)
	switch {
	case what == "edit":
		a.edition++
	case what == "add" || len(s.articles) < 5:
		s.add()
	case what == "rename":
		s.count++
		was := a.path
		a.path = fmt.Sprint("/q/", s.count)
		s.left[was] = moved(a.path, http.StatusMovedPermanently)
	default:
		s.left[a.path] = map[string]http.HandlerFunc{
			"404": status(404), "home": moved("/", 308), "error page": moved("/missing", 302),
			"noindex": markup(`<meta name="robots" content="noindex"><p>Withdrawn`), "stub": markup(`<meta http-equiv="refresh" content="0; url=/">`),
		}[what]
		if what == "404" && s.rng.IntN(2) == 0 || what == "noindex" || what == "stub" { // those two answer 200, and would be orphans
			s.stale = append(s.stale, a.path)
		}
		delete(s.articles, a.id)
		for _, child := range s.articles {
			if child.parent == a.id {
				child.parent = a.parent
			}
		}
	}
}

func (s *site) text(a *article) string {
	text := fmt.Sprintf(`<main><h1>page%dedition%d</h1><p>%s</p></main><img src="%s">`, a.id, a.edition, strings.Repeat("The tide is high. ", 20), image(a))
	for _, id := range s.ids()[1:] {
		if child := s.articles[id]; child.parent == a.id {
			text += fmt.Sprintf(`<a href="%s">page</a><a href="%[1]s?ref=1">copy</a>`, child.path)
		}
	}
	for _, path := range s.stale {
		if a.id == 0 {
			text += fmt.Sprintf(`<a href="%s">old</a>`, path)
		}
	}
	return text + `<a href="/">home</a>`
}

func image(a *article) string { return fmt.Sprintf("/img/%d.png", a.id) }

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	if h := s.failing[path]; h != nil {
		h(w, r)
		return
	} else if h := s.left[path]; h != nil && r.URL.RawQuery == "" {
		h(w, r)
		return
	}
	var body, kind string
	for _, a := range s.articles {
		switch {
		case path == image(a):
			body, kind = fmt.Sprintf("page%dedition%d", a.id, a.edition), "image/png"
		case path == a.path && a.app:
			body = fmt.Sprintf(`<title>app %d</title><div id="app"></div><script src="data:,"></script>`, a.id)
		case path == a.path, path == "/api"+a.path:
			body = s.text(a)
		}
	}
	if path == "/maintenance" {
		body = "<main><h1>Back soon</h1></main>"
	}
	tag := fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE([]byte(body)))
	if w.Header().Set("Content-Type", cmp.Or(kind, "text/html")); s.validators {
		w.Header().Set("ETag", tag)
	}
	switch {
	case body == "":
		w.WriteHeader(http.StatusNotFound)
	case r.Header.Get("If-None-Match") == tag:
		w.WriteHeader(http.StatusNotModified)
	default:
		fmt.Fprint(w, body)
	}
}

func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w.Result(), nil
}

// apiRenderer stands in for a browser: it adds what the API says of the page.
type apiRenderer struct{}

func (apiRenderer) Render(ctx context.Context, doc *crawl.Document) (crawl.Rendering, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, origin+"/api"+strings.TrimPrefix(doc.URL, origin), nil)
	response, err := doc.Transport.RoundTrip(request)
	if err != nil {
		return crawl.Rendering{Err: err}, nil //nolint:nilerr // it is the page's
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return crawl.Rendering{Err: errors.New(response.Status)}, nil
	}
	text, err := io.ReadAll(response.Body)
	return crawl.Rendering{URL: doc.URL, HTML: append(doc.Body, text...)}, err
}

type flags struct{ render, dedupe, download, assets, prune, csv, title bool }

var errKilled = errors.New("killed")

// run crawls into dir, and stops as a crash does after so many records, if that is not zero.
func (s *site) run(t *testing.T, dir string, f flags, adjust func(*crawl.Config), killAfter int) (rows []map[string]string, err error) {
	throttle, _ := autothrottle.New(autothrottle.Config{Settings: autothrottle.Settings{Policy: autothrottle.Fixed, MaxConcurrency: 1}})
	cfg := crawl.Config{Start: []string{origin}, Throttle: throttle, Concurrency: 1, Retries: -1, Dedupe: f.dedupe, Assets: f.assets}
	cfg.Network = crawl.Network{Transport: s, Resolve: onLoopback}
	cfg.OnRecord = func(crawl.Record) error {
		if killAfter--; killAfter == 0 {
			return errKilled
		}
		return nil
	}
	o := output.Options{Records: filepath.Join(dir, "rows.jsonl"), Fields: []string{"h=h1"}, Save: filepath.Join(dir, "md"), WARC: filepath.Join(dir, "a.warc")}
	if adjust != nil {
		adjust(&cfg)
		o.Prune = f.prune
	}
	if f.render {
		cfg.Renderer = apiRenderer{}
	}
	if f.download {
		o.Download = filepath.Join(dir, "files")
	}
	if f.csv {
		o.Records = filepath.Join(dir, "rows.csv")
	}
	if f.title {
		o.Fields = []string{"t=title", "h=main h1"}
	}
	crawler, err := output.New(cfg, o)
	if err != nil {
		t.Fatal(err)
	}
	if _, err = crawler.Run(t.Context()); err != nil && !errors.Is(err, crawl.ErrNoStart) && !errors.Is(err, errKilled) {
		t.Fatal(err)
	}
	return readRows(t, o.Records), err
}

func readRows(t *testing.T, name string) (rows []map[string]string) {
	text, err := os.ReadFile(name)
	if filepath.Ext(name) == ".csv" && err == nil {
		var lines [][]string
		lines, err = csv.NewReader(strings.NewReader(string(text))).ReadAll()
		for _, cells := range lines[min(1, len(lines)):] {
			rows = append(rows, map[string]string{})
			for i, cell := range cells {
				rows[len(rows)-1][lines[0][i]] = cell
			}
		}
		text = nil
	}
	for line := range strings.Lines(string(text)) {
		var cells map[string]any
		err = errors.Join(err, json.Unmarshal([]byte(line), &cells))
		rows = append(rows, map[string]string{})
		for name, cell := range cells {
			rows[len(rows)-1][name] = fmt.Sprint(cmp.Or[any](cell, ""))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// files returns those of both trees, by name.
func files(dir string) map[string]string {
	found := map[string]string{}
	for _, tree := range []string{"md", "files"} {
		_ = fs.WalkDir(os.DirFS(dir), tree, func(name string, _ fs.DirEntry, _ error) error {
			if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				found[name] = string(text)
			}
			return nil
		})
	}
	return found
}

var edition = regexp.MustCompile(`page\d+edition\d+`)

// A story is one site, and the folder that is refreshed from it each night.
type story struct {
	*site
	t     *testing.T
	dir   string
	flags flags
}

func (s *story) fail(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("%s\nafter %s", fmt.Sprintf(format, args...), strings.Join(s.told, ", "))
}

func (s *story) refresh(retry bool, killAfter int) (rows []map[string]string, err error) {
	return s.run(s.t, s.dir, s.flags, func(c *crawl.Config) { c.State, c.Refresh, c.RetryFailed = filepath.Join(s.dir, "state"), true, retry }, killAfter)
}

func (s *story) exists(u string) bool {
	path, _, _ := strings.Cut(strings.TrimPrefix(u, origin), "?")
	return slices.ContainsFunc(s.ids(), func(id int) bool { return s.articles[id].path == path || image(s.articles[id]) == path })
}

func (s *story) night(fault string, last bool) {
	for range s.rng.IntN(4) {
		s.change()
	}
	f := &s.flags
	if toggle := pick(s.site, &f.render, &f.dedupe, &f.download, &f.assets, &f.prune, &f.csv, &f.title, nil, nil, nil); toggle != nil {
		*toggle = !*toggle
	}
	if last {
		f.render, f.download, f.assets, f.prune = true, true, true, true
	}
	s.told = append(s.told, fmt.Sprintf("\n[%s %+v]", fault, *f))
	s.failing = map[string]http.HandlerFunc{}
	for _, id := range s.ids() {
		if path := s.articles[id].path; fault == "all fail" || fault == "start fails" && id == 0 || fault == "some fail" && s.rng.IntN(3) == 0 {
			s.failing[path] = pick(s.site, status(500), moved("/maintenance", 302))
		} else if fault == "APIs fail" {
			s.failing["/api"+path] = status(500)
		}
	}
	before := files(s.dir)
	archive, _ := os.ReadFile(filepath.Join(s.dir, "a.warc"))
	if fault == "killed" {
		if _, err := s.refresh(false, 1+s.rng.IntN(6)); err == nil {
			s.told = append(s.told, "[too late]")
		}
	}
	rows, err := s.refresh(false, 0)
	if s.failing = nil; strings.HasSuffix(fault, "fail") && s.rng.IntN(2) == 0 {
		s.told = append(s.told, "[retried]")
		rows, _ = s.refresh(true, 0)
		written := map[string]bool{}
		for _, row := range rows {
			if row["h"] != "" && written[row["url"]] {
				s.fail("%s has its fields twice", row["url"])
			}
			written[row["url"]] = written[row["url"]] || row["h"] != ""
		}
	}

	for _, row := range rows {
		if row["change"] == "gone" && s.exists(row["url"]) {
			s.fail("%s exists, and is called gone", row["url"])
		}
	}
	if now, _ := os.ReadFile(filepath.Join(s.dir, "a.warc")); !strings.HasPrefix(string(now), string(archive)) {
		s.fail("the archive has lost records")
	}
	after := files(s.dir)
	for _, a := range s.articles {
		// Without a browser, an app's page has no text; and either of two copies may be the one that is kept.
		name := "md/a.test_80" + a.path + ".md"
		if edition.MatchString(before[name]) && !edition.MatchString(after[name]) && (f.render || !a.app) && !f.dedupe {
			s.fail("%s has lost its text, and holds %q", name, after[name])
		}
	}
	if fault == "" || fault == "killed" {
		if err != nil {
			s.fail("a healthy night fails: %v", err)
		}
		s.compare(rows, after, last)
	}
}

// compare holds a refresh against a fresh crawl.
func (s *story) compare(rows []map[string]string, saved map[string]string, pruned bool) {
	dir := s.t.TempDir()
	fresh, _ := s.run(s.t, dir, s.flags, nil, 0)
	gone := map[string]bool{}
	lines := func(rows []map[string]string) (lines []string) {
		for _, row := range rows {
			if gone[row["url"]] = gone[row["url"]] || row["change"] == "gone"; !gone[row["url"]] && row["url"] != origin+"/maintenance" {
				delete(row, "change")
				delete(row, "latency_ms")
				lines = append(lines, fmt.Sprintln(row))
			}
		}
		return slices.Sorted(slices.Values(lines))
	}
	if got, want := lines(rows), lines(fresh); !slices.Equal(got, want) {
		only := func(a, b []string) []string {
			return slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
		}
		s.fail("%d rows, want %d; only in the refresh:\n%s\nonly in a fresh crawl:\n%s", len(got), len(want), only(got, want), only(want, got))
	}
	want := files(dir)
	for name, text := range want {
		if got, there := saved[name]; got != text || !there {
			s.fail("%s holds %q, want %q", name, got, text)
		}
	}
	for name := range saved {
		if _, wanted := want[name]; pruned && !wanted && !strings.Contains(name, "maintenance") {
			s.fail("%s is not pruned", name)
		}
	}
}

// TestNights runs one crawl each night, with flags that vary, on a site that changes and fails.
func TestNights(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				s := story{site: newSite(seed), t: t, dir: t.TempDir()}
				s.flags = flags{render: seed&1 != 0, dedupe: seed&2 != 0, download: seed&4 != 0, assets: seed%3 == 0, prune: seed%5 < 2}
				s.night("", false)
				for range 6 {
					s.night(pick(s.site, "", "", "", "start fails", "some fail", "all fail", "APIs fail", "killed"), false)
				}
				s.night("", true)
			})
		})
	}
}
