package fetch

import (
	"bufio"
	"crypto/tls"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Go's own server cannot renegotiate, so this one is OpenSSL's.
func TestRenegotiation(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("AUTOTHROTTLE_REQUIRE_TOOLS") != "1" {
		t.Skip("openssl is not on the PATH")
	}
	pem := filepath.Join(t.TempDir(), "pem")
	if out, err := exec.Command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
		"-subj", "/CN=test", "-keyout", pem+".key", "-out", pem).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	server := exec.CommandContext(t.Context(), "openssl", "s_server", "-accept", "127.0.0.1:0", "-tls1_2", "-msg", "-cert", pem, "-key", pem+".key")
	typed, _ := server.StdinPipe()
	printed, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	lines := bufio.NewScanner(printed)
	await := func(prefix, suffix string) string {
		for lines.Scan() && (!strings.HasPrefix(lines.Text(), prefix) || !strings.HasSuffix(lines.Text(), suffix)) { //nolint:revive // it only skips
		}
		return strings.TrimPrefix(lines.Text(), prefix)
	}
	address := await("ACCEPT ", "")
	go func() {
		await("Host: ", "")
		write(typed, "r\n")
		await(">>> ", "Finished")
		write(typed, okResponse)
	}()
	wantBody(t, newClient(t, Options{TLS: &tls.Config{InsecureSkipVerify: true}}), "https://"+address+"/", "ok")
}
