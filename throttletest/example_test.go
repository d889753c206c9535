package throttletest_test

import (
	"fmt"
	"log"
	"time"

	"github.com/autothrottle/autothrottle/throttletest"
)

// A client that ignores a rate limit is caught at it.
func ExampleStart() {
	server, err := throttletest.Start(throttletest.Config{
		Behavior: throttletest.Behavior{
			Limit: throttletest.Limit{Quota: 2, Window: time.Hour, RetryAfter: time.Hour},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	for range 3 {
		response, err := server.Client().Get(server.URL + "/items")
		if err != nil {
			fmt.Println(err)
			return
		}
		response.Body.Close()
		fmt.Println(response.Status, response.Header.Values("Retry-After"))
	}
	stats := server.Stats()
	fmt.Println(stats.Refused, "of", stats.Requests, "refused")
	// Output:
	// 200 OK []
	// 200 OK []
	// 429 Too Many Requests [3600]
	// 1 of 3 refused
}

// Two minutes at a steady 20 requests a second, in virtual time. Halfway, the
// server loses three of its four workers.
func ExampleNewModel() {
	healthy := throttletest.Behavior{Workers: 4, Queue: 10, Latency: 100 * time.Millisecond}
	degraded := healthy
	degraded.Workers = 1
	model, err := throttletest.NewModel(throttletest.Config{
		Behavior: healthy,
		Phases:   []throttletest.Phase{{At: time.Minute, Behavior: degraded}},
	})
	if err != nil {
		log.Fatal(err)
	}

	for now := time.Duration(0); now < 2*time.Minute; now += 50 * time.Millisecond {
		model.Serve(now, "/")
	}
	for _, from := range []time.Duration{0, time.Minute} {
		stats := model.Stats(from, from+time.Minute)
		fmt.Printf("served %d, overflowed %d, slowdown %.0fx\n", stats.Served, stats.Overflowed, stats.Slowdown())
	}
	// Output:
	// served 1200, overflowed 0, slowdown 1x
	// served 610, overflowed 590, slowdown 11x
}
