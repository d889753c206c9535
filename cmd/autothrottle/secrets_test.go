package main

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A secret is a marker, and the places where it belongs: the beginnings of the names of requests and files.
type secret struct {
	kind, marker string
	belongs      []string
}

// places holds all that a crawl has sent or written, by name.
type places struct {
	mu   sync.Mutex
	text map[string]string
}

func (p *places) add(name, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text[name] += text
}

func (p *places) watch(server string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		p.add(server+" "+r.Method+" "+r.URL.Path, string(dump))
		w.Header().Set("Content-Type", "text/html")
		next(w, r)
	}
}

func (p *places) addFiles(t *testing.T, dir string) {
	t.Helper()
	files := os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(files, name)
		p.add("file "+name, name+string(text))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestSecretsStayWhereTheyBelong(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			plantSecrets(t, seed)
		})
	}
}

// plantSecrets crawls an https site that leads, in every way, to a plain port of its host and to another site.
func plantSecrets(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	var secrets []secret
	plant := func(kind string, belongs ...string) string {
		secrets = append(secrets, secret{kind, fmt.Sprintf("m%016x", random.Uint64()), belongs})
		return secrets[len(secrets)-1].marker
	}
	var (
		header, hostHeader = plant("header", "site "), plant("host's header", "site ")
		password           = plant("password of the form", "site POST /session")
		cookie             = plant("given cookie", "site ", "port ") // cookies are not kept apart by port
		session            = plant("session", "site ", "port ", "file state/")
		query              = plant("query value", "site ", "file state/", "file out.", "file a.warc", "file md/", "file files/")
		foreignCookie      = plant("cookie of another site")
		urlPassword        = plant("password in a URL")
	)
	secrets = append(secrets, secret{"basic authorization", base64.StdEncoding.EncodeToString([]byte("ann:" + urlPassword)), []string{"site "}})

	seen := &places{text: map[string]string{}}
	blank := func(http.ResponseWriter, *http.Request) {}
	port, other := httptest.NewServer(seen.watch("port", blank)), httptest.NewServer(seen.watch("other", blank))
	defer port.Close()
	defer other.Close()
	otherURL := strings.Replace(other.URL, "127.0.0.1", "localhost", 1)

	parts := []string{
		`<a href="/broken?key=` + query + `">`, `<a href="/lost?key=` + query + `">`, `<a href="/cut?key=` + query + `">`,
		`<a href="/to?` + port.URL + `/hop">`, `<img src="/to?` + otherURL + `/hop">`, `<a href=/logout>`,
		`<a href=` + port.URL + `/link>`, `<img src=` + port.URL + `/image>`, `<script src=` + otherURL + `/script></script>`,
		`<iframe src=` + otherURL + `/frame></iframe>`, `<a href=/1>`, `<a href=/2>`, `<a href=/3>`,
	}
	random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	lifetime := int32(5 + random.IntN(4))
	var left atomic.Int32
	var crawler atomic.Pointer[process]
	site := httptest.NewTLSServer(seen.watch("site", func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/robots.txt":
		case path == "/login":
			fmt.Fprint(w, `<form method=post action=/session><input name=user><input type=password name=word></form>`)
		case path == "/session":
			left.Store(lifetime)
			w.Header().Set("Set-Cookie", "sid="+session)
		case left.Add(-1) < 0:
			seen.add("metrics", scrapeMetrics(crawler.Load()))
			http.Redirect(w, r, "/login?next="+path, http.StatusFound)
		case path == "/to":
			http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
		case path == "/broken":
			w.WriteHeader(http.StatusNotFound)
		case path == "/lost":
			http.Redirect(w, r, "http://[bad/?"+r.URL.RawQuery, http.StatusFound)
		case path == "/cut":
			panic(http.ErrAbortHandler)
		default:
			w.Header()["Set-Cookie"] = []string{"sid=" + session + "; Max-Age=60; HttpOnly"}
			fmt.Fprint(w, "<h1>Private</h1>", strings.Join(parts, "link</a>"))
		}
	}))
	defer site.Close()

	in, out := t.TempDir(), t.TempDir()
	input := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(in, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(in, name)
	}
	args := []string{
		"crawl", strings.Replace(site.URL, "//", "//ann:"+urlPassword+"@", 1) + "/?api_key=" + query, "--login", site.URL + "/login?key=" + query,
		"--ca-file", input("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}))),
		"-H", "X-Api-Key: " + header, "--config", input("c.toml", "[hosts.\"127.0.0.1\"]\nheader = [\"X-Pass: "+hostHeader+"\"]\n"),
		"--cookies", input("cookies.txt", "127.0.0.1\tFALSE\t/\tFALSE\t0\tid\t"+cookie+"\nlocalhost\tFALSE\t/\tFALSE\t0\tid\t"+foreignCookie+"\n"),
		"--assets", "--retries", "0", "--policy", "fixed", "--start-delay", "0s", "--max-concurrency", fmt.Sprint(1 + random.IntN(3)),
		"-o", []string{"out.jsonl", "out.csv"}[seed%2], "--warc", "a.warc", "--save", "md", "--download", "files", "--state", "state",
		"--trace", "t.trace", "--report", "r.html", "--metrics", "0", "--debug",
	}
	if _, err := exec.LookPath("chromium"); seed == 0 && (err == nil || os.Getenv("AUTOTHROTTLE_REQUIRE_TOOLS") == "1") {
		args = append(args, "--render", "always")
	}
	cmd := exec.CommandContext(t.Context(), "autothrottle", args...)
	cmd.Dir, cmd.Env = out, []string{"AUTOTHROTTLE_USER=ann", "AUTOTHROTTLE_PASSWORD=" + password}
	p := startCommand(t, cmd)
	crawler.Store(p)
	<-p.ended
	seen.add("terminal", p.stdout.String()+p.stderr.String())
	seen.addFiles(t, out)

	for _, name := range []string{"port GET /hop", "port GET /image", "other GET /hop", "other GET /script", "site GET /cut", "file t.trace", "file r.html", "metrics"} {
		if seen.text[name] == "" {
			t.Fatalf("the crawl did not reach %s:\n%s", name, seen.text["terminal"])
		}
	}
	if info, err := os.Stat(filepath.Join(out, "a.warc")); err != nil || runtime.GOOS != "windows" && info.Mode()&0o077 != 0 {
		t.Errorf("others can read the archive: %v", err)
	}
	for _, s := range secrets {
		arrived := len(s.belongs) == 0
		for name, text := range seen.text {
			belongs := slices.ContainsFunc(s.belongs, func(place string) bool { return strings.HasPrefix(name, place) })
			if at := strings.Index(text, s.marker); at >= 0 && !belongs {
				t.Errorf("the %s is in %s: %q", s.kind, name, text[max(at-100, 0):at])
			} else if at >= 0 {
				arrived = true
			}
		}
		if !arrived {
			t.Errorf("the %s was never sent", s.kind)
		}
	}
}

// scrapeMetrics returns what p serves, or "" if it has yet to say where.
func scrapeMetrics(p *process) string {
	if p == nil {
		return ""
	}
	resp, err := http.Get(regexp.MustCompile(`http://\S+/metrics`).FindString(p.stderr.String())) //nolint:noctx // a process of the test's own
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return string(text)
}
