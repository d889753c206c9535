package redisjob

import (
	"errors"
	"strconv"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/net/redistest"
	"github.com/autothrottle/autothrottle/throttletest"
)

func TestWorkersStopExactlyAtThePageLimit(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 7, 300, 2500} {
		t.Run(strconv.Itoa(limit), func(t *testing.T) {
			t.Parallel()
			server, s := redistest.Start(t, redistest.Options{}), newWeb(12, 400)
			client, flaky, scope := server.Client(), server.Client(), frontier.Scope{frontier.PageLimit: strconv.Itoa(limit)}
			check(t, flaky.Ping(t.Context()).Err())
			flaky.AddHook(&link{loseEvery: 9})
			s.crawlTogether(t, nil, joinScope(t, client, scope), joinScope(t, client, scope), joinScope(t, flaky, scope))()
			s.crawlTogether(t, nil, joinScope(t, client, scope))()
			if got := status(t, client); s.total != limit || got.Finished != int64(limit) || !got.Done {
				t.Errorf("fetched %d pages; status %+v", s.total, got)
			}
		})
	}
}

func TestDeadWorkersPagesReturnToTheLimit(t *testing.T) {
	t.Parallel()
	client, scope := redistest.Start(t, redistest.Options{}).Client(), frontier.Scope{frontier.PageLimit: "1"}
	doomed := joinScope(t, client, scope)
	check(t, doomed.Add(t.Context(), page(0, 0)))
	take(t, doomed, page(0, 0).Key)
	doomed.cancel()
	<-doomed.stopped
	check(t, client.ZIncrBy(t.Context(), doomed.job.key("workers"), -15_000, doomed.id).Err())

	heir := joinScope(t, client, scope)
	check(t, errors.Join(heir.Finish(take(t, heir, page(0, 0).Key), []frontier.Request{page(0, 1)}), heir.Checkpoint(nil)))
	eventually(t, "the job is done", heir.Done)
}

func TestCrawlersShareThePageLimit(t *testing.T) {
	t.Parallel()
	const limit = 300
	client := redistest.Start(t, redistest.Options{}).Client()
	config := manyHosts(t, 12, throttletest.Config{Site: throttletest.Site{Pages: 400}})
	config.Job, config.MaxPages = newJob(t, client), limit
	if got := runCrawlers(t, 3, config); got[crawl.Fetched] != limit {
		t.Errorf("results %v, want %d pages", got, limit)
	}
}

func TestDroppedURLsCostNothingOfThePageLimit(t *testing.T) {
	t.Parallel()
	const hosts, limit = 6, 50
	client := redistest.Start(t, redistest.Options{}).Client()
	config := manyHosts(t, hosts, throttletest.Config{Site: throttletest.Site{Pages: 400}})
	config.Job, config.MaxPages = newJob(t, client), limit
	config.Hosts = map[string]crawl.HostConfig{}
	for n := 1; n < hosts; n++ {
		config.Hosts["h"+strconv.Itoa(n)+".test"] = crawl.HostConfig{MaxPages: 2}
	}
	if got := runCrawlers(t, 2, config); got[crawl.Fetched] != limit {
		t.Errorf("results %v, want %d pages", got, limit)
	}
}
