package redisgate

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

// BenchmarkRedisCost reads what a request costs Redis from Redis's own counters.
func BenchmarkRedisCost(b *testing.B) {
	for _, c := range []struct {
		name      string
		processes int
		settings  autothrottle.Settings
	}{
		{"alone", 1, autothrottle.Settings{MinDelay: 40 * time.Millisecond}},
		{"three by delay", 3, autothrottle.Settings{MinDelay: 40 * time.Millisecond}},
		{"three by cap", 3, autothrottle.Settings{MaxConcurrency: 2}},
	} {
		b.Run(c.name, func(b *testing.B) {
			server := redistest.Start(b, redistest.Options{})
			var all []*process
			for range c.processes {
				all = append(all, join(b, server.Client(), c.settings))
			}
			together(all, 1)
			admin := server.Client()
			before := readCost(b, admin)
			var sent atomic.Int64
			var workers sync.WaitGroup
			for i := range 4 * len(all) {
				workers.Go(func() {
					for sent.Add(1) <= int64(b.N) {
						permit := all[i%len(all)].acquire()
						time.Sleep(20 * time.Millisecond)
						permit.Done(autothrottle.Outcome{Path: "/docs/library/index.html", Size: 40_000})
					}
				})
			}
			workers.Wait()
			for unit, total := range readCost(b, admin) {
				b.ReportMetric((total-before[unit])/float64(b.N), unit)
			}
			b.ReportMetric(0, "ns/op") // the pace sets it
		})
	}
}

func readCost(b *testing.B, client *redis.Client) map[string]float64 {
	info := client.InfoMap(b.Context(), "stats", "commandstats")
	number := func(text string) float64 {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil {
			b.Fatal(err)
		}
		return n
	}
	scripts := func(field string) float64 {
		_, rest, _ := strings.Cut(info.Item("Commandstats", "cmdstat_evalsha"), field+"=")
		value, _, _ := strings.Cut(rest, ",")
		return number(value)
	}
	return map[string]float64{
		"scripts/op":   scripts("calls"),
		"redis-µs/op":  scripts("usec"),
		"commands/op":  number(info.Item("Stats", "total_commands_processed")),
		"bytes-in/op":  number(info.Item("Stats", "total_net_input_bytes")),
		"bytes-out/op": number(info.Item("Stats", "total_net_output_bytes")),
	}
}
