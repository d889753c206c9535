// Package redistest starts real Redis servers on loopback for tests.
//
// Without redis-server on the PATH a test is skipped, unless
// AUTOTHROTTLE_REQUIRE_TOOLS is 1, when it fails.
package redistest

import (
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// patience is how long a server may take to come up on a busy machine.
const patience = 30 * time.Second

// Options configure a server. The zero value stores nothing and asks for nothing.
type Options struct {
	AppendOnly bool // keep the data across a restart
	Password   string
	TLS        bool    // with a certificate for 127.0.0.1; see [Server.CAFile]
	Without    string  // a command to rename away, as some hosted services do
	SentinelOf *Server // be a Sentinel that knows this server as "main"
}

// A Server is one redis-server process. It is killed when its test ends. Call
// its methods from the test's goroutine.
type Server struct {
	Addr   string // 127.0.0.1:port, the same after a restart
	CAFile string // the certificate to trust, with TLS

	t       testing.TB
	options Options
	dir     string
	port    string
	busPort string // of a cluster's node
	tls     *tls.Config
	process *os.Process
	exited  chan struct{}
}

// Require skips or fails the test if there is no redis-server.
func Require(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err == nil {
		return
	}
	if os.Getenv("AUTOTHROTTLE_REQUIRE_TOOLS") == "1" {
		t.Fatal("redis-server is not on the PATH, and AUTOTHROTTLE_REQUIRE_TOOLS=1")
	}
	t.Skip("redis-server is not on the PATH: install it to run this test")
}

// Start starts a server and waits until it answers.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	return start(t, o, false)
}

func start(t testing.TB, o Options, clustered bool) *Server {
	t.Helper()
	Require(t)
	logging.Disable()
	s := &Server{t: t, options: o, dir: t.TempDir()}
	t.Cleanup(s.Kill)
	if o.TLS {
		s.makeCertificate()
	}
	for range 5 { // another process may take a free port first
		s.port = freePort(t)
		s.Addr = net.JoinHostPort("127.0.0.1", s.port)
		if clustered {
			s.busPort = freePort(t)
		}
		if s.launch() {
			return s
		}
	}
	s.fail()
	return nil
}

// URL returns the server's redis:// or rediss:// URL, with its password.
func (s *Server) URL() string {
	u := url.URL{Scheme: "redis", Host: s.Addr}
	if s.options.TLS {
		u.Scheme = "rediss"
	}
	if s.options.Password != "" {
		u.User = url.UserPassword("", s.options.Password)
	}
	return u.String()
}

// Client returns a new client, which is closed when the test ends.
func (s *Server) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{
		Addr: s.Addr, Password: s.options.Password, TLSConfig: s.tls,
		ContextTimeoutEnabled: true, DialerRetries: 1,
	})
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Kill ends the server as a crash would. It does nothing if the server is down.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill()
		<-s.exited
		s.process = nil
	}
}

// Restart kills the server if it is up, and starts it on the same address.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	if !eventually(s.launch) { // an outgoing connection may have borrowed the port
		s.fail()
	}
}

func (s *Server) launch() bool {
	cmd := exec.Command("redis-server", s.arguments()...)
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	client, up := s.Client(), false
	defer client.Close()
	eventually(func() bool {
		select {
		case <-exited:
			return true
		default:
		}
		// The process id tells our server from another test's on the same port.
		info := client.InfoMap(context.Background())
		up = info.Item("Server", "process_id") == strconv.Itoa(cmd.Process.Pid) && info.Item("Persistence", "loading") != "1"
		return up
	})
	if !up {
		s.Kill()
	}
	return up
}

func (s *Server) arguments() []string {
	args := []string{"--bind", "127.0.0.1", "--dir", s.dir, "--logfile", "log", "--save", "", "--port", s.port}
	if master := s.options.SentinelOf; master != nil {
		config := filepath.Join(s.dir, "sentinel.conf")
		if err := os.WriteFile(config, []byte("sentinel monitor main 127.0.0.1 "+master.port+" 1\n"), 0o600); err != nil {
			s.t.Fatal(err)
		}
		args = append([]string{config, "--sentinel"}, args...)
	}
	if s.options.Without != "" {
		args = append(args, "--rename-command", s.options.Without, "")
	}
	if s.options.AppendOnly {
		args = append(args, "--appendonly", "yes")
	}
	if s.options.Password != "" {
		args = append(args, "--requirepass", s.options.Password)
	}
	if s.options.TLS {
		args = append(args, "--port", "0", "--tls-port", s.port, "--tls-auth-clients", "no",
			"--tls-cert-file", s.CAFile, "--tls-key-file", s.keyFile())
	}
	if s.busPort != "" {
		args = append(args, "--cluster-enabled", "yes", "--cluster-port", s.busPort)
	}
	return args
}

func (s *Server) fail() {
	s.t.Helper()
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	s.t.Fatalf("redis-server did not come up on %s:\n%s", s.Addr, strings.TrimSpace(string(log)))
}

func freePort(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func eventually(done func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}
