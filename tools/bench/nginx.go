//go:build linux

package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	types { text/html html htm; text/css css; }
	default_type application/octet-stream;
	log_format status $status;
	access_log access.log status;
	log_not_found off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
	keepalive_requests 100000;
	%s
}
`

// realSite compares the crawlers on the files beside start.
func (b *bench) realSite(start string) error {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return err
	}
	if err := copySite(filepath.Join(dir, "site"), filepath.Dir(start)); err != nil {
		return err
	}
	addr, err := freeAddress()
	if err != nil {
		return err
	}
	scheme, listen, wgetFlags := "http", addr, []string(nil)
	if !b.plain {
		ca := filepath.Join(dir, "cert")
		scheme, listen = "https", addr+" ssl http2; ssl_certificate cert; ssl_certificate_key key; gzip_static on"
		wgetFlags = []string{"--compression=gzip", "--no-ocsp", "--no-hsts", "--no-hpkp", "--ca-certificate=" + ca}
		b.env, err = []string{"SSL_CERT_FILE=" + ca}, writeCertificate(ca, filepath.Join(dir, "key"))
	}
	if err != nil {
		return err
	}
	stop, err := b.startNginx(dir, addr, "server { root site; listen "+listen+"; }")
	if err != nil {
		return err
	}
	defer stop()
	return b.compare(scheme+"://"+addr+"/"+url.PathEscape(filepath.Base(start)), func() int {
		log, _ := os.ReadFile(filepath.Join(dir, "access.log")) // if unreadable, the count of zero is an error
		return bytes.Count(log, []byte("200\n"))
	}, wgetFlags...)
}

// startNginx runs nginx in dir, with directives for a server that listens on addr.
func (b *bench) startNginx(dir, addr, server string) (stop func(), err error) {
	if err := os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, server), 0o600); err != nil {
		return nil, err
	}
	nginx := exec.CommandContext(b.ctx, "nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = os.Stderr
	if err := nginx.Start(); err != nil {
		return nil, err
	}
	stop = func() { _, _ = nginx.Process.Kill(), nginx.Wait() }
	if err := awaitListener(addr); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// copySite copies a folder's files, each with a compressed twin for nginx to serve.
func copySite(to, from string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		target := filepath.Join(to, name)
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.Mkdir(target, 0o700))
		}
		data, err := os.ReadFile(filepath.Join(from, name))
		if err != nil && !entry.Type().IsRegular() {
			return nil // a link to what is not installed
		}
		return errors.Join(err, os.WriteFile(target, data, 0o600), os.WriteFile(target+".gz", gzipped(data), 0o600))
	})
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // to memory
	_ = w.Close()
	return packed.Bytes()
}

// writeCertificate makes one for 127.0.0.1.
func writeCertificate(certFile, keyFile string) error {
	out, err := exec.Command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2",
		"-keyout", keyFile, "-out", certFile, "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1").CombinedOutput()
	if err != nil {
		return fmt.Errorf("openssl: %w: %s", err, out)
	}
	return nil
}

// freeAddress is for a server that cannot say which port it has taken.
func freeAddress() (string, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return free.Addr().String(), free.Close()
}

func awaitListener(addr string) (err error) {
	for range 400 {
		var conn net.Conn
		if conn, err = net.Dial("tcp", addr); err == nil {
			return conn.Close()
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}
