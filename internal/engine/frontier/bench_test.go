package frontier

import (
	"math/rand/v2"
	"runtime/metrics"
	"strconv"
	"testing"
)

// BenchmarkPage is the frontier's whole share of a page that has 10 new links
// and 30 to random earlier pages, with a checkpoint every 50 pages. Run it with
// -benchtime 1000000x to see a store of ten million URLs.
func BenchmarkPage(b *testing.B) {
	b.Run("state", func(b *testing.B) { benchmarkPages(b, openForTest(b, b.TempDir(), defaultLimits)) })
	b.Run("temporary", func(b *testing.B) {
		s := Temporary()
		benchmarkPages(b, s)
		check(b, s.Close())
	})
}

// liveHeap is what the last garbage collection found in use.
func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func benchmarkPages(b *testing.B, s *Store) {
	const host = "www.example.com"
	var peak uint64
	check(b, s.Add(b.Context(), page(host, 0)))
	random := rand.New(rand.NewPCG(1, 2))
	var links []Request
	url := append(make([]byte, 0, 64), "https://"+host+"/p/"...)
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		if _, err := s.Changes(); err != nil {
			b.Fatal(err)
		}
		r, _, err := s.Take(host)
		links = links[:0]
		for i := 1; i <= 40; i++ {
			to := 10*n + i
			if i > 10 {
				to = random.IntN(n + 1)
			}
			if link := strconv.AppendInt(url, int64(to), 10); !s.Seen(link) {
				links = append(links, Request{Key: host, URL: string(link), Referrer: r.URL, Depth: r.Depth + 1})
			}
		}
		if err == nil {
			err = s.Finish(r, links)
		}
		if err == nil && n%50 == 0 {
			err = s.Checkpoint(strconv.AppendInt(nil, int64(n), 10))
			peak = max(peak, liveHeap())
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(peak)/1e6, "peak-heap-MB")
}
