//go:build linux

// Bench measures what the crawler costs, beside wget2 where that is installed.
// It starts its own servers on loopback. See docs/design/benchmarks.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
)

const module = "github.com/autothrottle/autothrottle"

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run ./tools/bench [-beside PROGRAM] [-plain] [NAME | FILE.html]...")
		for _, j := range jobs {
			fmt.Fprintf(os.Stderr, "  %-10s %s\n", j.name, j.about)
		}
		fmt.Fprintf(os.Stderr, "  %-10s %s\n", "FILE.html", "the site that starts at this file, behind nginx with TLS, HTTP/2 and gzip")
		flag.PrintDefaults()
	}
	b := new(bench)
	flag.StringVar(&b.beside, "beside", "", "also run another build of the command, such as a release")
	flag.BoolVar(&b.plain, "plain", false, "serve FILE.html over plain HTTP/1.1")
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		flag.Usage()
		os.Exit(2)
	}
	if err := b.run(chosen); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(names []string) (chosen []job, err error) {
	if len(names) == 0 {
		return jobs, nil
	}
	for _, name := range names {
		if i := slices.IndexFunc(jobs, func(j job) bool { return j.name == name }); i >= 0 {
			chosen = append(chosen, jobs[i])
		} else if info, err := os.Stat(name); err == nil && !info.IsDir() {
			chosen = append(chosen, job{name, "behind nginx", func(b *bench) error { return b.realSite(name) }})
		} else {
			return nil, fmt.Errorf("%q is neither a benchmark nor a file", name)
		}
	}
	return chosen, nil
}

func (b *bench) run(chosen []job) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "autothrottle-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b.ctx, b.dir, b.crawler = ctx, dir, filepath.Join(dir, "autothrottle")
	if err := b.goTool("build", "-o", b.crawler, module+"/cmd/autothrottle"); err != nil {
		return err
	}
	for _, j := range chosen {
		fmt.Printf("\n%s: %s\n", j.name, j.about)
		b.env = nil
		if err := j.run(b); err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
	}
	return nil
}

type bench struct {
	ctx          context.Context
	dir, crawler string
	beside       string
	plain        bool
	env          []string // for the present job's crawlers
}

func (b *bench) goTool(args ...string) error {
	cmd := exec.CommandContext(b.ctx, "go", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
