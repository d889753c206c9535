package redisjob

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/net/redistest"
	"github.com/autothrottle/autothrottle/throttletest"
)

// serverFigures reads the totals that the benchmarks take differences of.
func serverFigures(b *testing.B, client *redis.Client) map[string]float64 {
	info := client.InfoMap(b.Context())
	check(b, info.Err())
	number := func(section, name string) float64 {
		n, err := strconv.ParseFloat(info.Item(section, name), 64)
		check(b, err)
		return n
	}
	var scripts float64
	if calls := client.InfoMap(b.Context(), "commandstats").Item("Commandstats", "cmdstat_evalsha"); calls != "" {
		_, err := fmt.Sscanf(calls, "calls=%g", &scripts)
		check(b, err)
	}
	return map[string]float64{
		"round-trips":  scripts,
		"commands":     number("Stats", "total_commands_processed"),
		"sent-B":       number("Stats", "total_net_input_bytes"),
		"received-B":   number("Stats", "total_net_output_bytes"),
		"aof-B":        number("Persistence", "aof_current_size"),
		"redis-cpu-µs": 1e6 * (number("CPU", "used_cpu_sys") + number("CPU", "used_cpu_user")),
	}
}

// reportCost runs a job on a new server, and reports what each page cost it.
func reportCost(b *testing.B, job func(*redis.Client) (pages int)) {
	for b.Loop() {
		client := redistest.Start(b, redistest.Options{AppendOnly: true}).Client()
		check(b, client.ConfigSet(b.Context(), "auto-aof-rewrite-percentage", "0").Err())
		before := serverFigures(b, client)
		pages := job(client)
		for name, total := range serverFigures(b, client) {
			b.ReportMetric((total-before[name])/float64(pages), name+"/page")
		}
	}
}

// BenchmarkPage is what a page costs Redis. Run it with -benchtime 1x.
func BenchmarkPage(b *testing.B) {
	b.Run("no fetching", func(b *testing.B) {
		reportCost(b, func(client *redis.Client) int {
			s := newWeb(100, 1000)
			s.crawlTogether(b, nil, join(b, client), join(b, client), join(b, client))()
			s.verify(b, 0)
			return s.total
		})
	})
	for _, c := range []struct {
		name                   string
		crawlers, hosts, pages int
		latency                time.Duration
	}{
		{"one site", 1, 1, 2000, 20 * time.Millisecond},
		{"many slow hosts", 3, 500, 100, 100 * time.Millisecond},
	} {
		b.Run(c.name, func(b *testing.B) {
			config := manyHosts(b, c.hosts, throttletest.Config{
				Behavior: throttletest.Behavior{Latency: c.latency}, Site: throttletest.Site{Pages: c.pages},
			})
			reportCost(b, func(client *redis.Client) int {
				config.Job = newJob(b, client)
				results := runCrawlers(b, c.crawlers, config)
				if results[crawl.Fetched] != c.hosts*c.pages {
					b.Errorf("results %v, want %d pages", results, c.hosts*c.pages)
				}
				return results[crawl.Fetched]
			})
		})
	}
}

// BenchmarkMemory is Redis's memory for a URL that has been seen, and its
// further memory while it waits. The URL and its referrer have 80 bytes each.
func BenchmarkMemory(b *testing.B) {
	const urls = 200_000
	for b.Loop() {
		client := redistest.Start(b, redistest.Options{}).Client()
		w := join(b, client)
		for n := range urls {
			r := page(n%100, n)
			for len(r.URL) < 80 {
				r.URL += "x"
			}
			r.Referrer = r.URL
			check(b, w.Add(b.Context(), r))
		}
		eventually(b, "all are queued", func() bool { return w.Counts() == frontier.Counts{Pending: urls} })
		for _, name := range []string{"seen", "queue"} {
			size, err := client.MemoryUsage(b.Context(), w.job.key(name), 0).Result()
			check(b, err)
			b.ReportMetric(float64(size)/urls, name+"-B/URL")
		}
	}
}
