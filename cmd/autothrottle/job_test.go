package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/internal/redistest"
)

func TestWorkersShareAJob(t *testing.T) {
	t.Parallel()
	const pages, password = 200, "hunter2"
	redis, site, dir := redistest.Start(t, redistest.Options{Password: password}), startSite(t, pages), t.TempDir()
	var all []*process
	run := func(args ...string) *process {
		all = append(all, start(t, append(args, "--redis", redis.URL(), "--job", "news")...))
		return all[len(all)-1]
	}
	run("status").expect(t, 1, "no such job")

	files := []string{filepath.Join(dir, "a.jsonl"), filepath.Join(dir, "b.csv")}
	a, b := run("crawl", site.URL, "--policy", "fixed", "-o", files[0]), run("crawl", site.URL, "--policy", "fixed", "-o", files[1])
	a.expect(t, 0, "Finished")
	b.expect(t, 0, "Finished")
	// A worker that comes back keeps what it wrote.
	run("crawl", site.URL, "-o", files[0]).expect(t, 0, "already finished")
	expectEachOnce(t, append(recordedURLs(t, files[0]), recordedURLs(t, files[1])...), pages)

	run("crawl", site.URL, "--exclude", "x").expect(t, 1, "scope")
	if status := &run("status").expect(t, 0).stdout; !status.contains("Job news: finished") || !status.contains("200 URLs done") {
		t.Errorf("status printed:\n%s", status)
	}
	run("delete").expect(t, 0, "Deleted job news.")
	run("status").expect(t, 1, "no such job")

	wrong := strings.Replace(redis.URL(), password, password+"!", 1)
	all = append(all, start(t, "crawl", site.URL, "--redis", wrong).expect(t, 1, "--redis: "))
	for _, p := range all {
		if p.stdout.contains(password) || p.stderr.contains(password) {
			t.Errorf("%v printed the password", p.cmd.Args)
		}
	}
}
