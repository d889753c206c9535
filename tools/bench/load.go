//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
)

func (b *bench) list() error {
	const hosts, each = 100_000, 10
	// One server stands in for all the hosts, as their proxy. With --allow-private, no name is looked up.
	var count atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { count.Add(1) }))
	defer proxy.Close()
	b.env = []string{"HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}
	for _, hostOf := range []func(int) int{func(i int) int { return i % hosts }, func(i int) int { return i / each }} {
		var list []byte
		for i := range hosts * each {
			list = fmt.Appendf(list, "http://h%06d.test/articles/%d\n", hostOf(i), i)
		}
		path := filepath.Join(b.dir, "list.txt")
		if err := os.WriteFile(path, list, 0o600); err != nil {
			return err
		}
		if _, err := b.crawl(func() int { return int(count.Load()) }, 0, "--allow-private", "--ignore-robots", "--max-pages", "1", "-i", path); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) heavy() error {
	table := []byte("<table>" + strings.Repeat("<tr><td>row</td><td>3.5</td><td>3.5</td></tr>\n", 41_000))
	bomb, filler := gzipped(bytes.Repeat([]byte("<p>"), 100<<20)), bytes.Repeat([]byte("x"), 64<<10)
	var count atomic.Int64
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		switch r.URL.Path {
		case "/table":
			_, _ = w.Write(table)
		case "/bomb":
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(bomb)
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(filler)
			}
		}
		count.Add(1)
	})}
	defer server.Close()
	const hostsEach = 40
	out := filepath.Join(b.dir, "heavy.jsonl")
	args := []string{"crawl", "--quiet", "--ignore-robots", "--markdown", "-o", out}
	for i := range 3 * hostsEach {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.%d.%d:0", 1+i/250, 1+i%250))
		if err != nil {
			return err
		}
		go func() { _ = server.Serve(listener) }()
		args = append(args, "http://"+listener.Addr().String()+[]string{"/table", "/bomb", "/endless"}[i%3])
	}
	if _, err := b.measure(func() int { return int(count.Load()) }, 0, b.crawler, args...); err != nil {
		return err
	}
	// Little memory is no merit in a crawl that has failed.
	records, err := os.ReadFile(out)
	tables, cut := bytes.Count(records, []byte(`"markdown":"|`)), bytes.Count(records, []byte("body too large"))
	if err == nil && (tables != hostsEach || cut != 2*hostsEach) {
		err = fmt.Errorf("%d tables were converted and %d bodies cut off, want %d and %d", tables, cut, hostsEach, 2*hostsEach)
	}
	return err
}
