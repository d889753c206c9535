package autothrottle_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/autothrottle/autothrottle"
)

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()

	client := &http.Client{Transport: &autothrottle.Transport{}}

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close() // the request is in flight until its body is read or closed
	body, _ := io.ReadAll(resp.Body)
	fmt.Println(string(body))
	// Output: hello
}

func ExampleRetryTransport() {
	refusals := 1
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if refusals--; refusals >= 0 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()

	client := &http.Client{Transport: &autothrottle.RetryTransport{
		Transport: autothrottle.Transport{Timeout: 30 * time.Second},
	}}
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}

// Work that is not HTTP acquires a permit, and reports how it went.
func ExampleThrottle_Acquire() {
	var throttle autothrottle.Throttle
	query := func() error { return nil }

	for range 3 {
		permit, err := throttle.Acquire(context.Background(), "database")
		if err != nil {
			log.Fatal(err)
		}
		permit.Done(autothrottle.Outcome{Err: query()})
	}
	status, _ := throttle.Status("database")
	fmt.Println(status.Sent, "sent;", status.Reason)
	// Output: 3 sent; starting gently
}

// A scheduler or a simulation brings its own clock.
func ExampleThrottle_TryAcquire() {
	throttle, err := autothrottle.New(autothrottle.Config{
		Settings:   autothrottle.Settings{Policy: autothrottle.Scrapy, StartDelay: time.Second},
		OnDecision: func(d autothrottle.Decision) { fmt.Println(d.Old.Delay, "to", d.New.Delay, "-", d.Reason) },
	})
	if err != nil {
		log.Fatal(err)
	}
	now := time.Unix(0, 0)
	for sent := 0; sent < 3; {
		permit, turn, err := throttle.TryAcquire(now, "example.com")
		switch {
		case err != nil:
			log.Fatal(err)
		case turn.Granted:
			sent, now = sent+1, now.Add(200*time.Millisecond)
			permit.Done(autothrottle.Outcome{Time: now})
		default:
			now = turn.At
		}
	}
	// Output:
	// 1s to 600ms - halfway to the target
	// 600ms to 400ms - halfway to the target
	// 400ms to 300ms - halfway to the target
}

// patient waits five times as long as the last request took.
type patient struct{ pace autothrottle.Pace }

func (p *patient) Pace() autothrottle.Pace { return p.pace }

func (p *patient) Observe(o autothrottle.Observation) autothrottle.Pace {
	p.pace = autothrottle.Pace{Delay: 5 * o.Latency, Concurrency: 1, Reason: "five times the latency"}
	return p.pace
}

func ExamplePolicy() {
	throttle, err := autothrottle.New(autothrottle.Config{Hosts: map[string]func(*autothrottle.Settings){
		"fragile.example": func(s *autothrottle.Settings) {
			s.Policy = func(autothrottle.Settings) autothrottle.Policy { return new(patient) }
		},
	}})
	if err != nil {
		log.Fatal(err)
	}
	permit, err := throttle.Acquire(context.Background(), "fragile.example")
	if err != nil {
		log.Fatal(err)
	}
	defer permit.Release()
	fmt.Println(permit.Report(autothrottle.Outcome{Latency: 300 * time.Millisecond}).New.Delay)
	// Output: 1.5s
}
