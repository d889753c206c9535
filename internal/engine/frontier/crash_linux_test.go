package frontier

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	crashPages = 3000
	exitFull   = 3
)

// TestMain lets the test binary be the crawler that the tests kill.
func TestMain(m *testing.M) {
	dir := os.Getenv("FRONTIER_TEST_CRAWL")
	if dir == "" {
		os.Exit(m.Run())
	}
	if size, _ := strconv.ParseUint(os.Getenv("FRONTIER_TEST_FILE_SIZE"), 10, 64); size > 0 {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: size}); err != nil {
			panic(err)
		}
	}
	err := crawlInto(dir, func() { fmt.Println() })
	if err != nil && strings.Contains(err.Error(), syscall.EFBIG.Error()) {
		os.Exit(exitFull)
	} else if err != nil {
		panic(err)
	}
}

// crawlInto writes a line for each page, and keeps the file's size as the mark.
func crawlInto(dir string, progress func()) error {
	s, err := open(filepath.Join(dir, "state"), limits{memory: 48 << 10, cache: 1024, filter: 1024, keys: 5})
	if err != nil {
		return err
	}
	out, err := os.OpenFile(filepath.Join(dir, "out"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	size, _ := strconv.Atoi(string(s.Mark()))
	numbered := func(n int) Request {
		return Request{Key: strconv.Itoa(n % 7), URL: strconv.Itoa(n), Referrer: fmt.Sprint(rand.Int(), rand.Int())}
	}
	if err := errors.Join(out.Truncate(int64(size)), s.Add(context.Background(), numbered(0))); err != nil {
		return err
	}
	err = drain(s, func() []byte { return []byte(strconv.Itoa(size)) }, func(r Request) (links []Request) {
		written, err := fmt.Fprintln(out, r.URL)
		if err != nil {
			panic(err)
		}
		size += written
		progress()
		n, _ := strconv.Atoi(r.URL)
		for i := 1; i <= 10; i++ {
			links = append(links, numbered(min(10*n+i, crashPages-1)), numbered(n/i))
		}
		return links
	})
	return errors.Join(err, s.Close(), out.Close())
}

func crawler(t *testing.T, dir string, env ...string) *exec.Cmd {
	self, err := os.Executable()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(append(os.Environ(), "FRONTIER_TEST_CRAWL="+dir), env...)
	cmd.Stderr = os.Stderr
	return cmd
}

func finishAndVerify(t *testing.T, dir string) {
	t.Helper()
	check(t, crawlInto(dir, func() {}))
	out, err := os.ReadFile(filepath.Join(dir, "out"))
	check(t, err)
	lines, distinct := strings.Fields(string(out)), map[string]bool{}
	for _, line := range lines {
		distinct[line] = true
	}
	equal(t, "lines and distinct lines", []int{crashPages, crashPages}, []int{len(lines), len(distinct)})
}

func TestKillLosesAndRepeatsNothing(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	for round := range 20 {
		cmd := crawler(t, dir)
		stdout, err := cmd.StdoutPipe()
		check(t, errors.Join(err, cmd.Start()))
		// The first rounds strike while the folder is being made.
		for lines, n := bufio.NewScanner(stdout), max(0, round-4)*random.IntN(8); n > 0 && lines.Scan(); {
			n--
		}
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
		_ = cmd.Process.Kill() // it may have finished
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() > 0 {
			t.Fatal(err)
		}
	}
	finishAndVerify(t, dir)
}

// A limit on file size fails writes as a full disk does, and needs no privilege.
func TestFullDiskIsAnErrorAndResumes(t *testing.T) {
	dir := t.TempDir()
	for _, size := range []int{10, 5000, 33_000, 40_000, 70_000, 100_000} {
		cmd := crawler(t, dir, fmt.Sprint("FRONTIER_TEST_FILE_SIZE=", size))
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != exitFull {
			t.Fatalf("files of %d bytes: %v", size, err)
		}
	}
	finishAndVerify(t, dir)
}
