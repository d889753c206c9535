//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/autothrottle/autothrottle/throttletest"
)

type job struct {
	name, about string
	run         func(*bench) error
}

// manual is from Debian's postgresql-doc-15.
const manual = "/usr/share/doc/postgresql-doc-15/html/index.html"

var jobs = []job{
	{"tls", "the PostgreSQL manual behind nginx, with TLS, HTTP/2 and gzip", func(b *bench) error { return b.realSite(manual) }},
	{"page", "20,000 pages of 30 kB on one host, over plain HTTP/1.1", (*bench).page},
	{"wide", "500 hosts of 100 pages of 30 kB, at 100 ms, with the default policy", (*bench).wide},
	{"frontier", "45 s on a site of 20 million pages of 2 kB, with --state", (*bench).frontier},
	{"scale", "100,000 pages of 2 kB, then a million, with --state", (*bench).scale},
	{"refresh", "a million pages of 2 kB with --state and a field, and then their refresh", (*bench).refresh},
	{"list", "the first page of a million URLs on 100,000 hosts, interleaved and then sorted", (*bench).list},
	{"heavy", "large tables with --markdown, gzip bombs and endless streams, from 40 hosts each", (*bench).heavy},
	{"render", "1,000 pages of a Vue application, beside playwright-core; needs npm and chromium", (*bench).render},
	{"limited", "100 pages of that application behind nginx's limit_req at 10 a second", (*bench).renderLimited},
	{"docsify", "a docsify site of 21 pages", (*bench).renderDocsify},
	{"static", "the Python manual, plain and with --render auto", (*bench).renderStatic},
	{"proxy", "pages of 30 kB over HTTPS through the proxy, beside Debian's mitmproxy", (*bench).proxy},
	{"waiting", "1,000 clients that wait in the proxy, each on a TLS connection of its own", (*bench).waiting},
	{"library", "the root package's Go benchmarks", func(b *bench) error { return b.goTool("test", "-run=^$", "-bench=.", module) }},
}

func startSite(addr string, pages, size int, latency time.Duration) (*throttletest.Server, error) {
	return throttletest.Start(throttletest.Config{
		Behavior: throttletest.Behavior{Latency: latency},
		Site:     throttletest.Site{Pages: pages, PageSize: size},
		Socket:   throttletest.Socket{Addr: addr, Unrecorded: true},
	})
}

func served(servers ...*throttletest.Server) counter {
	return func() (n int) {
		for _, s := range servers {
			n += s.Stats().Served
		}
		return n
	}
}

func (b *bench) page() error {
	server, err := startSite("", 20_000, 30_000, 0)
	if err != nil {
		return err
	}
	defer server.Close()
	return b.compare(server.URL+"/", served(server))
}

func (b *bench) wide() error {
	var servers []*throttletest.Server
	var list strings.Builder
	for i := range 500 {
		server, err := startSite(fmt.Sprintf("127.0.%d.%d:0", 1+i/250, 1+i%250), 100, 30_000, 100*time.Millisecond)
		if err != nil {
			return err
		}
		defer server.Close()
		servers = append(servers, server)
		fmt.Fprintln(&list, server.URL)
	}
	path := filepath.Join(b.dir, "hosts.txt")
	if err := os.WriteFile(path, []byte(list.String()), 0o600); err != nil {
		return err
	}
	_, err := b.crawl(served(servers...), 0, "-i", path)
	return err
}

func (b *bench) frontier() error {
	_, err := b.withState(20_000_000, 45*time.Second)
	return err
}

func (b *bench) scale() error {
	small, err := b.withState(100_000, 0)
	if err != nil {
		return err
	}
	large, err := b.withState(1_000_000, 0)
	if err == nil {
		fmt.Printf("  ten times the pages took %.1f times as long\n", large.wall.Seconds()/small.wall.Seconds())
	}
	return err
}

func (b *bench) refresh() error {
	server, err := startSite("", 1_000_000, 2000, 0)
	if err != nil {
		return err
	}
	defer server.Close()
	args := []string{"crawl", "--quiet", "--policy", "fixed", "--refresh", "--field", "name=title", "--state", filepath.Join(b.dir, "refreshed"), server.URL}
	for pass := 0; pass < 2 && err == nil; pass++ {
		_, err = b.measure(served(server), 0, b.crawler, args...)
	}
	return err
}

func (b *bench) withState(pages int, limit time.Duration) (cost, error) {
	server, err := startSite("", pages, 2000, 0)
	if err != nil {
		return cost{}, err
	}
	defer server.Close()
	return b.crawl(served(server), limit, "--policy", "fixed", "--state", "state", server.URL)
}
