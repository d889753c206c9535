//go:build linux

package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
)

//go:embed shop
var shopSource embed.FS

// pythonManual is from Debian's python3.11-doc.
const pythonManual = "/usr/share/doc/python3.11/html"

// sentence is in the content of each scripted page, and in no shell.
const sentence = "The harbour office publishes the height of the tide for every hour of the year."

// buildShop installs the npm packages and builds the Vue application, once.
func (b *bench) buildShop() (dir string, err error) {
	dir = filepath.Join(b.dir, "shop")
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.CopyFS(b.dir, shopSource); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(b.ctx, "sh", "-c", "npm install --ignore-scripts --no-audit --prefer-offline && npx vite build")
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the shop: %w\n%s", err, out)
	}
	return dir, nil
}

// A countedSite counts its requests.
type countedSite struct {
	*httptest.Server
	requests atomic.Int64
}

func serveCounted(handler http.Handler) *countedSite {
	s := new(countedSite)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler.ServeHTTP(w, r)
	}))
	return s
}

func serveShop(dir string, items int) *countedSite {
	const batch = 25
	mux, built := http.NewServeMux(), filepath.Join(dir, "dist")
	shell := func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, filepath.Join(built, "index.html")) }
	mux.HandleFunc("/{$}", shell)
	mux.HandleFunc("/item/{n}", shell)
	mux.HandleFunc("/assets/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		http.FileServer(http.Dir(built)).ServeHTTP(w, r)
	})
	mux.HandleFunc("/photo/{n}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "image/svg+xml")
		fmt.Fprint(w, `<svg xmlns="http://www.w3.org/2000/svg" width="400" height="300"><circle r="99"/></svg>`)
	})
	mux.HandleFunc("/api/item/{n}", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"name": "Item " + r.PathValue("n"), "text": slices.Repeat([]string{sentence}, 10)})
	})
	mux.HandleFunc("/api/list/{n}", func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.PathValue("n"))
		listed, next := []int{}, ""
		for ; n < items && len(listed) < batch; n++ {
			listed = append(listed, n)
		}
		if n < items {
			next = fmt.Sprint("/api/list/", n)
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"items": listed, "next": next})
	})
	return serveCounted(mux)
}

// renderSite runs a program that prints a line for each page, and fails unless want of them have their content.
func (b *bench) renderSite(site *countedSite, want int, program string, args ...string) (perCPUSecond float64, err error) {
	var out bytes.Buffer
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	before := site.requests.Load()
	used, err := watchFamily(cmd)
	if err != nil {
		return 0, err
	}
	pages := 0
	for line := range strings.Lines(out.String()) {
		if strings.Contains(line, sentence) {
			pages++
		}
	}
	perCPUSecond = float64(pages) / used.cpu.Seconds()
	fmt.Printf("  %-14s %5d pages %5d requests %6.1f s %5.1f pages per CPU-second; most MB in each quarter of the run: %d\n",
		filepath.Base(program), pages, site.requests.Load()-before, used.wall.Seconds(), perCPUSecond, used.peaks(4))
	if pages != want {
		return 0, fmt.Errorf("%d pages had their content, not %d", pages, want)
	}
	return perCPUSecond, nil
}

func (b *bench) crawlScripted(site *countedSite, want int, url string, flags ...string) (perCPUSecond float64, err error) {
	return b.renderSite(site, want, b.crawler, append([]string{"crawl", "--quiet", "--render", "auto", "--markdown", url}, flags...)...)
}

func (b *bench) render() error {
	const items = 1000
	browser, err := exec.LookPath("chromium")
	if err != nil {
		return err
	}
	dir, err := b.buildShop()
	if err != nil {
		return err
	}
	shop := serveShop(dir, items)
	defer shop.Close()
	ours, err := b.crawlScripted(shop, items, shop.URL, "--scroll", "--policy", "fixed", "--browser", browser)
	if err != nil {
		return err
	}
	theirs, err := b.renderSite(shop, items, "node", filepath.Join(dir, "loop.js"), browser, shop.URL, strconv.Itoa(items))
	if err == nil {
		fmt.Printf("  %.2f times playwright-core's pages per CPU-second\n", ours/theirs)
	}
	return err
}

const limitingProxy = `limit_req_zone $binary_remote_addr zone=all:1m rate=10r/s;
	server { listen %s; location / { limit_req zone=all; limit_req_log_level info; proxy_pass %s; } }`

func (b *bench) renderLimited() error {
	const items = 100
	dir, err := b.buildShop()
	if err != nil {
		return err
	}
	shop := serveShop(dir, items)
	defer shop.Close()
	addr, err := freeAddress()
	if err != nil {
		return err
	}
	stop, err := b.startNginx(dir, addr, fmt.Sprintf(limitingProxy, addr, shop.URL))
	if err != nil {
		return err
	}
	defer stop()
	if _, err := b.crawlScripted(shop, items, "http://"+addr, "--scroll"); err != nil {
		return err
	}
	log, err := os.ReadFile(filepath.Join(dir, "access.log"))
	fmt.Printf("  %d refusals\n", bytes.Count(log, []byte("503\n")))
	return err
}

func (b *bench) renderDocsify() error {
	const chapters = 20
	dir, err := b.buildShop()
	if err != nil {
		return err
	}
	files := map[string]string{
		"/": `<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="/dist/themes/core.min.css"><div id="app"></div>
			<script>window.$docsify = {loadSidebar: true, subMaxLevel: 2}</script><script src="/dist/docsify.min.js"></script>`,
		"/README.md": "# Tides\n\n" + sentence,
	}
	for n := range chapters {
		files["/_sidebar.md"] += fmt.Sprintf("- [Chapter %d](chapter-%[1]d.md)\n", n)
		files[fmt.Sprintf("/chapter-%d.md", n)] = fmt.Sprintf("# Chapter %d\n\n%s\n\n## More\n\nSee [the start](chapter-0.md#more).", n, sentence)
	}
	site := serveCounted(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := files[r.URL.Path]; ok {
			fmt.Fprint(w, text)
		} else {
			http.FileServer(http.Dir(filepath.Join(dir, "node_modules", "docsify"))).ServeHTTP(w, r)
		}
	}))
	defer site.Close()
	_, err = b.crawlScripted(site, 1+chapters, site.URL)
	return err
}

// renderStatic names a browser that cannot start, so that a page which seemed to need one would cut the crawl short.
func (b *bench) renderStatic() error {
	const rounds = 9
	site := serveCounted(http.FileServer(http.Dir(pythonManual)))
	defer site.Close()
	count := func() int { return int(site.requests.Load()) }
	args := []string{"crawl", "--quiet", "--policy", "fixed", site.URL}
	var ratios []float64
	for range rounds {
		plain, err := b.measure(count, 0, b.crawler, args...)
		if err != nil {
			return err
		}
		auto, err := b.measure(count, 0, b.crawler, append(args, "--render", "auto", "--browser", "false")...)
		if err != nil {
			return err
		}
		if auto.pages != plain.pages {
			return errors.New("a page was taken for a shell")
		}
		ratios = append(ratios, auto.cpu.Seconds()/plain.cpu.Seconds())
	}
	slices.Sort(ratios)
	fmt.Printf("  --render auto costs %.2f times the CPU of a plain crawl (the median of %.2f)\n", ratios[rounds/2], ratios)
	return nil
}
