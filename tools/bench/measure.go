//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

// A counter returns how many pages the servers have served so far.
type counter func() int

type cost struct {
	pages     int
	wall, cpu time.Duration
}

func (c cost) perCPUSecond() float64 { return float64(c.pages) / c.cpu.Seconds() }

// measure runs a crawler in an empty folder, interrupts it after limit unless
// that is zero, and prints what it cost. Pages are counted by the server.
func (b *bench) measure(count counter, limit time.Duration, program string, args ...string) (cost, error) {
	inMemory := ""
	if program == "wget2" {
		inMemory = "/dev/shm" // it writes each page before deleting it, which a disk would make dearer
	}
	dir, err := os.MkdirTemp(cmp.Or(inMemory, b.dir), "autothrottle-bench-")
	if err != nil {
		return cost{}, err
	}
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(b.ctx, program, args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, os.Stderr, append(os.Environ(), b.env...)
	forgetOwnPeak()
	before, start := count(), time.Now()
	if err := cmd.Start(); err != nil {
		return cost{}, err
	}
	if limit > 0 {
		defer time.AfterFunc(limit, func() { _ = cmd.Process.Signal(os.Interrupt) }).Stop()
	}
	_ = cmd.Wait() // an interrupt or a dead link is no failure, and the count shows any other
	state := cmd.ProcessState
	c := cost{wall: time.Since(start), cpu: state.UserTime() + state.SystemTime()}
	if c.pages = count() - before; c.pages == 0 || b.ctx.Err() != nil {
		return c, fmt.Errorf("%s fetched %d pages: %s", program, c.pages, state)
	}
	fmt.Printf("  %-20s %9d pages %6.1f s %7.0f pages per CPU-second %5d MB\n",
		filepath.Base(program), c.pages, c.wall.Seconds(), c.perCPUSecond(), state.SysUsage().(*syscall.Rusage).Maxrss*1024/1e6)
	return c, nil
}

// crawl measures our command, and then any build that it is to be compared with.
func (b *bench) crawl(count counter, limit time.Duration, args ...string) (cost, error) {
	args = append([]string{"crawl", "--quiet"}, args...)
	ours, err := b.measure(count, limit, b.crawler, args...)
	if err == nil && b.beside != "" {
		_, err = b.measure(count, limit, b.beside, args...)
	}
	return ours, err
}

// forgetOwnPeak keeps the memory of earlier servers out of the next figure:
// Linux starts a child's peak at its parent's.
func forgetOwnPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) // without it, the figure can only be too high
}

// compare runs the two crawlers in turn, so that a noisy machine hits both alike.
func (b *bench) compare(url string, count counter, wgetFlags ...string) error {
	const rounds = 5
	var ratios []float64
	for range rounds {
		ours, err := b.crawl(count, 0, "--policy", "fixed", url)
		if err != nil {
			return err
		}
		if _, err := exec.LookPath("wget2"); err != nil {
			fmt.Println("  install wget2 to compare with it")
			return nil
		}
		theirs, err := b.measure(count, 0, "wget2", append(wgetFlags, "-q", "-r", "-l", "0", "--max-threads=8", "--delete-after", url)...)
		if err != nil {
			return err
		}
		ratios = append(ratios, ours.perCPUSecond()/theirs.perCPUSecond())
	}
	slices.Sort(ratios)
	fmt.Printf("  %.2f times wget2's pages per CPU-second (the median of %.2f)\n", ratios[rounds/2], ratios)
	return nil
}
