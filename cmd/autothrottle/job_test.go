package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/internal/net/redistest"
	"github.com/autothrottle/autothrottle/redisjob"
)

func TestStatusShowsWorkersPausesAndDeferredURLs(t *testing.T) {
	var status redisjob.Status
	err := json.Unmarshal([]byte(`{"Created": "2026-01-02T03:04:05Z", "Finished": 1200, "Pending": 30, "Hosts": 2, "Deferred": 4,
		"Workers": [{"ID": "w1", "Hosts": 2, "Finished": 1200, "LastSeen": 2000000000}], "Paused": [{"Host": "a\u001b.test", "Remaining": 90000000000}]}`), &status)
	if err != nil {
		t.Fatal(err)
	}
	printed := func() string {
		var out strings.Builder
		if err := printStatus(&out, "news", status); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	const want = `Job news: running (created 2026-01-02T03:04:05Z)
1,200 URLs done, 30 waiting on 2 hosts, 4 deferred

WORKER  HOSTS  DONE   LAST SEEN
w1      2      1,200  2.0s ago

PAUSED HOST  FOR ANOTHER
a\x1b.test   1m30s
`
	if got := printed(); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	if status.Done = true; !strings.Contains(printed(), "finished at its page limit") {
		t.Errorf("a job that ended with URLs waiting is shown as:\n%s", printed())
	}
	if status.Pending = 0; !strings.Contains(printed(), "finished for now") {
		t.Errorf("a job with deferred URLs is shown as:\n%s", printed())
	}
}

func TestEmptyRedisOrJobIsRefused(t *testing.T) {
	t.Parallel()
	site := startSite(t, 1)
	for _, flag := range []string{"--redis", "--job"} {
		start(t, "crawl", site.URL, flag, "").expect(t, 2, flag+" is empty")
	}
}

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
