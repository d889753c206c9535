package redisjob

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle/internal/frontier"
	"github.com/autothrottle/autothrottle/internal/redistest"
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
	_, err := fmt.Sscanf(client.InfoMap(b.Context(), "commandstats").Item("Commandstats", "cmdstat_evalsha"), "calls=%g", &scripts)
	check(b, err)
	return map[string]float64{
		"round-trips":  scripts,
		"commands":     number("Stats", "total_commands_processed"),
		"sent-B":       number("Stats", "total_net_input_bytes"),
		"received-B":   number("Stats", "total_net_output_bytes"),
		"aof-B":        number("Persistence", "aof_current_size"),
		"redis-cpu-µs": 1e6 * (number("CPU", "used_cpu_sys") + number("CPU", "used_cpu_user")),
	}
}

// BenchmarkPage is what a page costs Redis when three workers share 100 hosts
// and fetching takes no time. Run it with -benchtime 1x.
func BenchmarkPage(b *testing.B) {
	for b.Loop() {
		client := redistest.Start(b, redistest.Options{AppendOnly: true}).Client()
		check(b, client.ConfigSet(b.Context(), "auto-aof-rewrite-percentage", "0").Err())
		workers := []*worker{join(b, client), join(b, client), join(b, client)}
		s, before := newWeb(100, 1000), serverFigures(b, client)
		var group sync.WaitGroup
		for _, w := range workers {
			group.Go(func() {
				if _, err := s.crawl(b.Context(), w, nil); err != nil {
					b.Error(err)
				}
			})
		}
		group.Wait()
		s.verify(b, 0)
		for name, total := range serverFigures(b, client) {
			b.ReportMetric((total-before[name])/float64(s.total), name+"/page")
		}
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
