//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// familyCost is what a program and all its descendants have used. A browser
// does not wait for all its children, so the system's totals leave some out.
type familyCost struct {
	wall, cpu time.Duration
	megabytes []int // samples, with shared memory counted once (PSS)
}

// peaks returns the largest sample in each of n parts of the run.
func (c familyCost) peaks(n int) []int {
	peaks := make([]int, n)
	for i, sample := range c.megabytes {
		part := i * n / len(c.megabytes)
		peaks[part] = max(peaks[part], sample)
	}
	return peaks
}

// watchFamily runs cmd, and samples its processes until it ends.
func watchFamily(cmd *exec.Cmd) (c familyCost, err error) {
	const interval, memoryEvery = 100 * time.Millisecond, 20
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return c, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	used := map[string]time.Duration{}
	for sample, tick := 0, time.Tick(interval); ; sample++ {
		select {
		case err := <-ended:
			for _, cpu := range used {
				c.cpu += cpu
			}
			c.wall = time.Since(began)
			return c, err
		case <-tick:
		}
		kilobytes := 0
		for _, pid := range family(strconv.Itoa(cmd.Process.Pid)) {
			used[pid] = max(used[pid], cpuOf(pid))
			if sample%memoryEvery == 0 {
				kilobytes += procNumber(pid, "smaps_rollup", "\nPss:", 0)
			}
		}
		if sample%memoryEvery == 0 {
			c.megabytes = append(c.megabytes, kilobytes*1024/1e6)
		}
	}
}

func family(pid string) []string {
	all := []string{pid}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%s/task/*/children", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread) // none, if it has ended
		for child := range strings.FieldsSeq(string(children)) {
			all = append(all, family(child)...)
		}
	}
	return all
}

func cpuOf(pid string) time.Duration {
	const userTime, systemTime, clockTick = 11, 12, 10 * time.Millisecond
	return time.Duration(procNumber(pid, "stat", ") ", userTime)+procNumber(pid, "stat", ") ", systemTime)) * clockTick
}

// procNumber returns the field at index after a mark in a process's file, or zero if it has ended.
func procNumber(pid, file, mark string, index int) (n int) {
	text, _ := os.ReadFile(filepath.Join("/proc", pid, file))
	_, rest, _ := strings.Cut(string(text), mark)
	if fields := strings.Fields(rest); index < len(fields) {
		n, _ = strconv.Atoi(fields[index])
	}
	return n
}
