package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/autothrottle/autothrottle"
)

func unreached(t *testing.T) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the server got %s", r.URL) }
}

func TestBadCertificateIsNamedEveryTime(t *testing.T) {
	r := newRig(t, secure, unreached(t), func(c *Config, _ *autothrottle.Settings) { c.TLS = nil })
	for range 8 {
		if got := r.get("/"); got.StatusCode != http.StatusBadGateway || !strings.Contains(got.text, "certificate") {
			t.Fatalf("got %s %q", got.Status, got.text)
		}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](errors.Join(r.reported()...)); !ok {
		t.Errorf("reported %v", r.reported())
	}
}

// The proxy vouches only for the name that it checks the server against.
func TestCertificateIsForTheTunnelsHost(t *testing.T) {
	r := newRig(t, secure, unreached(t))
	r.client.Transport.(*http.Transport).TLSClientConfig.ServerName = "other.test"
	if _, err := r.client.Get(r.base); err == nil || !strings.Contains(err.Error(), "other.test") { //nolint:bodyclose // there is none
		t.Errorf("got %v", err)
	}
	r.await("reported", func() bool { return errors.Is(errors.Join(r.reported()...), ErrDistrusted) })
}

func TestReportedFailureQuotesNothing(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for _, malformed := range []string{"SECRET", ok + "Set-Cookie SECRET", ok + " SECRET: 1", ok + "A: \"SECRET\x01", ok + "A\x01: SECRET", ok + "Content-Length: SECRET"} {
		r := newRig(t, plain, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			must(io.WriteString(conn, malformed+"\r\n\r\n"))
		})
		got := r.do(r.request(t.Context(), http.MethodPost, "/?key=SECRET", nil))
		if said := fmt.Sprint(r.reported()); got.StatusCode != http.StatusBadGateway || said == "[]" || strings.Contains(said, "SECRET") {
			t.Errorf("%q: got %s, and reported %s", malformed, got.Status, said)
		}
	}
}

func TestPassword(t *testing.T) {
	for _, w := range []way{plain, secure} {
		r := newRig(t, w, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header["Proxy-Authorization"]) },
			func(c *Config, _ *autothrottle.Settings) { c.Password = "right" })
		for _, user := range []*url.Userinfo{nil, url.User("right"), url.UserPassword("me", "wrong")} {
			r.client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: r.addr, User: user})
			if resp, err := r.client.Get(r.base); err == nil {
				if resp.Body.Close(); resp.StatusCode != http.StatusProxyAuthRequired {
					t.Errorf("%s as %v: got %s", w.name, user, resp.Status)
				}
			}
		}
		r.client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: r.addr, User: url.UserPassword("me", "right")})
		if got := r.get("/"); got.text != "[]" || r.Counts().Requests != 1 {
			t.Errorf("%s: got %q; %+v", w.name, got.text, r.Counts())
		}
	}
}

func TestPublicOnly(t *testing.T) {
	next := newRig(t, plain, unreached(t))
	for _, chained := range []bool{false, true} {
		for _, w := range []way{plain, secure} {
			r := newRig(t, w, unreached(t), func(c *Config, _ *autothrottle.Settings) {
				if c.PublicOnly = true; chained {
					c.NextProxy = func(*url.URL) (*url.URL, error) { return url.Parse("http://" + next.addr) }
				}
			})
			for _, host := range []string{"127.0.0.1", "localhost"} {
				r.base = strings.Replace(r.site.URL, "127.0.0.1", host, 1)
				if got := r.get("/"); got.StatusCode != http.StatusForbidden {
					t.Errorf("%s, chained %v: got %s %q", r.base, chained, got.Status, got.text)
				}
			}
		}
	}
}

func TestRequestsOfTheWrongForm(t *testing.T) {
	forward, gate := newRig(t, plain, unreached(t)), newRig(t, gateway, unreached(t))
	address := forward.site.Listener.Addr().String()
	for r, lines := range map[*rig][]string{
		forward: {"GET /", "GET ftp://" + address + "/", "CONNECT 127.0.0.1", "GET http:///"},
		gate:    {"GET http://" + address + "/", "CONNECT " + address},
	} {
		for _, line := range lines {
			_, from := r.dial(line + " HTTP/1.1\r\nHost: " + address + "\r\n\r\n")
			if got := readReply(from); got.StatusCode != http.StatusBadRequest || got.Header.Get("Proxy-Status") == "" {
				t.Errorf("%s: got %s %q", line, got.Status, got.text)
			}
		}
	}
}

func TestAuthorityFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "key.pem")
	var hashes [4]string
	var opening sync.WaitGroup
	for i := range hashes {
		opening.Go(func() { hashes[i] = must(OpenAuthority(path)).SPKI() })
	}
	opening.Wait()
	if first := hashes[0]; hashes != [4]string{first, first, first, first} {
		t.Errorf("proxies that start together have the keys %v", hashes)
	}
	if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 || must(files[0].Info()).Mode() != 0o600 {
		t.Errorf("the folder holds %v", files)
	}
	for advice, damage := range map[string]func() error{
		"chmod 600": func() error { return os.Chmod(path, 0o640) },
		"delete it": func() error { return errors.Join(os.Chmod(path, 0o600), os.Truncate(path, 100)) },
	} {
		if err := damage(); err != nil {
			t.Fatal(err)
		}
		if _, err := OpenAuthority(path); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("got %v, want %q", err, advice)
		}
	}
}

func TestEnvironmentKeepsEarlierTrustAndNoKey(t *testing.T) {
	dir, earlier := t.TempDir(), filepath.Join(t.TempDir(), "company.pem")
	company, ours := must(OpenAuthority(earlier)), must(NewAuthority())
	t.Setenv("REQUESTS_CA_BUNDLE", earlier)
	var written [2]string
	for i := range written { // the second time, in a shell that has the variables of the first
		for _, v := range must(ours.Environment("http://127.0.0.1:1", dir)) {
			t.Setenv(v.Name, v.Value)
		}
		for _, file := range must(os.ReadDir(dir)) {
			written[i] += string(must(os.ReadFile(filepath.Join(dir, file.Name()))))
		}
	}
	bundle := must(os.ReadFile(os.Getenv("CURL_CA_BUNDLE")))
	if !bytes.Contains(bundle, certificatePEM(company.root.Raw)) || !bytes.Contains(bundle, certificatePEM(ours.root.Raw)) {
		t.Error("the bundle lacks an authority")
	}
	if strings.Contains(written[0], "PRIVATE") || written[0] != written[1] {
		t.Errorf("the files hold a key, or went from %d to %d bytes", len(written[0]), len(written[1]))
	}
}

func TestNextProxyFromTheEnvironment(t *testing.T) {
	for given, want := range map[string]string{
		"HTTPS_PROXY=http://me:pw@next.test:3128":   "http://me:pw@next.test:3128",
		"https_proxy=next.test:3128":                "http://next.test:3128",
		"ALL_PROXY=socks5h://next.test:1080":        "socks5h://next.test:1080",
		"HTTPS_PROXY=next.test NO_PROXY=.site.test": "<nil>",
		"HTTPS_PROXY=http://127.0.0.1:8000":         "<nil>",
		"HTTPS_PROXY=http://localhost:8000":         "<nil>",
		"HTTPS_PROXY=http://127.0.0.1:8001":         "http://127.0.0.1:8001",
		"HTTPS_PROXY=socks4://next.test":            "error",
	} {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
			t.Setenv(name, "")
			t.Setenv(strings.ToLower(name), "")
		}
		for setting := range strings.FieldsSeq(given) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		got := "error"
		if choose, err := NextProxy(&net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8000}, true); err == nil {
			got = fmt.Sprint(must(choose(&url.URL{Scheme: "https", Host: "www.site.test"})))
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}
