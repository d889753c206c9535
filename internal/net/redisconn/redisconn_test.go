package redisconn

import (
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

func mustParse(t *testing.T, rawURL string) Server {
	t.Helper()
	s, err := Parse(rawURL)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestParse(t *testing.T) {
	for rawURL, want := range map[string]string{
		"redis://cache.test":                  "cache.test:6379 : 0 false",
		" REDIS://cache.test:7000/3\r\n":      "cache.test:7000 : 3 false",
		"rediss://ann:a%2Fb@[::1]":            "[::1]:6379 ann:a/b 0 true",
		"redis://:p@ss@cache.test/":           "cache.test:6379 :p@ss 0 false",
		"redis://secret@cache.test?db=2":      "cache.test:6379 :secret 2 false",
		"redis://cache.test?dial_timeout=15s": "cache.test:6379 : 0 false",
	} {
		s := mustParse(t, rawURL)
		o := s.options
		if got := fmt.Sprintf("%v %s:%s %d %t", s, o.Username, o.Password, o.DB, o.TLSConfig != nil); got != want {
			t.Errorf("Parse(%q) = %s, want %s", rawURL, got, want)
		}
	}
}

func TestMalformedURLIsNeverQuoted(t *testing.T) {
	for rawURL, want := range map[string]error{
		"":                                 errScheme,
		"ann:hunter2@cache.test":           errScheme,
		"http://:hunter2@cache.test":       errScheme,
		"redis://":                         errSyntax,
		"redis://ann:hunter2":              errSyntax,
		"redis://:hunter2@":                errSyntax,
		"redis://:hunter2%zz@cache.test":   errSyntax,
		"redis://:hunter 2@cache.test":     errSyntax,
		"redis://ann:12#hunter@cache.test": errSyntax,
		"redis://ann:12/hunter@cache.test": errSyntax,
		"redis://ann:12?hunter@cache.test": errSyntax,
		"redis://cache.test/hunter2":       errOptions,
		"redis://cache.test?hunter2":       errOptions,
	} {
		if _, err := Parse(rawURL); err == nil || err.Error() != want.Error() {
			t.Errorf("Parse(%q): %v, want %v", rawURL, err, want)
		}
	}
}

// store connects, and writes keys that fall in many of a cluster's slots.
func store(t *testing.T, s Server) {
	t.Helper()
	client, err := s.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for i := range 30 {
		if err := client.Set(t.Context(), fmt.Sprint("key", i), i, 0).Err(); err != nil {
			t.Fatal(err)
		}
	}
}

func wantFailure(t *testing.T, rawURL, want string) {
	t.Helper()
	_, err := mustParse(t, rawURL).Connect(t.Context())
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("Connect(%s): %v, want %q and no password", rawURL, err, want)
	}
}

func TestPasswordAndRestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Password: "hunter/2 #", AppendOnly: true})
	store(t, mustParse(t, server.URL()))
	wantFailure(t, "redis://"+server.Addr, "needs a password")
	wantFailure(t, "redis://:hunter3@"+server.Addr, "refused the user name or password")
	server.Kill()
	wantFailure(t, server.URL(), "cannot connect to Redis at "+server.Addr)
	server.Restart()
	if n := server.Client().DBSize(t.Context()).Val(); n != 30 {
		t.Errorf("%d keys after a restart, want 30", n)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Password: "hunter2", TLS: true})
	wantFailure(t, server.URL(), "certificate")

	cert, err := os.ReadFile(server.CAFile)
	if err != nil {
		t.Fatal(err)
	}
	s := mustParse(t, server.URL())
	s.options.TLSConfig.RootCAs = x509.NewCertPool()
	s.options.TLSConfig.RootCAs.AppendCertsFromPEM(cert)
	store(t, s)
}

func TestWrongSchemeIsExplained(t *testing.T) {
	t.Parallel()
	wantFailure(t, "redis://"+redistest.Start(t, redistest.Options{TLS: true}).Addr, "write rediss://")
	wantFailure(t, "rediss://"+redistest.Start(t, redistest.Options{}).Addr+"?dial_timeout=200ms&max_retries=-1", "write redis://")
}

func TestClusterIsFoundFromOneNode(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Options{Password: "hunter2"})
	store(t, mustParse(t, cluster.URL()))
	for _, node := range cluster.Nodes {
		if node.Client().DBSize(t.Context()).Val() == 0 {
			t.Errorf("node %s has no keys", node.Addr)
		}
	}
}
