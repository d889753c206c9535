//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// The site is reached through a link, so that no path has to be quoted.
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
	server { listen %s; root site; }
}
`

// realSite compares the crawlers on the files beside start.
func (b *bench) realSite(start string) error {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return err
	}
	root, err := filepath.Abs(filepath.Dir(start))
	if err != nil {
		return err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	addr := free.Addr().String()
	err = errors.Join(free.Close(), os.Symlink(root, filepath.Join(dir, "site")),
		os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, addr), 0o600))
	if err != nil {
		return err
	}
	nginx := exec.CommandContext(b.ctx, "nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = os.Stderr
	if err := nginx.Start(); err != nil {
		return err
	}
	defer func() { _, _ = nginx.Process.Kill(), nginx.Wait() }()
	if err := awaitListener(addr); err != nil {
		return err
	}
	return b.compare("http://"+addr+"/"+url.PathEscape(filepath.Base(start)), func() int {
		log, _ := os.ReadFile(filepath.Join(dir, "access.log")) // if unreadable, the count of zero is an error
		return bytes.Count(log, []byte("200\n"))
	})
}

func awaitListener(addr string) (err error) {
	for range 100 {
		var conn net.Conn
		if conn, err = net.Dial("tcp", addr); err == nil {
			return conn.Close()
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}
