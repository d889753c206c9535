package autothrottle_test

import (
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
)

// The sources are beside the table in internal/pace/ratelimit.
func TestDialects(t *testing.T) {
	unix := func(d time.Duration) string { return strconv.FormatInt(epoch.Add(d).Unix(), 10) }
	anthropic := func(what, remaining string) http.Header {
		return header("anthropic-ratelimit-"+what+"-remaining", remaining, "anthropic-ratelimit-"+what+"-reset", "2030-03-04T12:00:20Z")
	}
	for name, c := range map[string]struct {
		status int
		header http.Header
		want   time.Duration
	}{
		"OpenAI's tokens": {200, header("x-ratelimit-remaining-requests", "59", "x-ratelimit-reset-requests", "1s",
			"x-ratelimit-remaining-tokens", "0", "x-ratelimit-reset-tokens", "6m0s"), 6 * time.Minute},
		"OpenAI's project":      {200, header("x-ratelimit-remaining-project-tokens", "0", "x-ratelimit-reset-project-tokens", "9ms"), 9 * ms},
		"Anthropic's requests":  {200, anthropic("requests", "0"), 20 * time.Second},
		"Anthropic's tokens":    {200, anthropic("tokens", "0"), 20 * time.Second},
		"Anthropic's input":     {200, anthropic("input-tokens", "0"), 20 * time.Second},
		"Anthropic's output":    {200, anthropic("output-tokens", "0"), 20 * time.Second},
		"Anthropic with tokens": {200, anthropic("tokens", "1000"), 0},
		"GitHub's primary":      {403, header("x-ratelimit-resource", "core", "x-ratelimit-remaining", "0", "x-ratelimit-reset", unix(time.Hour)), time.Hour},
		"GitHub's secondary":    {429, header("x-github-request-id", "1", "x-ratelimit-remaining", "4000", "x-ratelimit-reset", unix(time.Hour)), time.Minute},
		"GitHub names a time":   {429, header("x-github-request-id", "1", "retry-after", "5"), 5 * time.Second},
		"Docker Hub":            {200, header("ratelimit-limit", "100;w=21600", "ratelimit-remaining", "0;w=21600"), 6 * time.Hour},
		"Docker Hub with pulls": {200, header("ratelimit-limit", "100;w=21600", "ratelimit-remaining", "76;w=21600"), 0},
		"Jira Cloud":            {429, header("X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "2030-03-04T12:03Z"), 3 * time.Minute},
		"Jira without a count":  {429, header("X-RateLimit-Reset", "2030-03-04T13:01+01:00"), time.Minute},
		"Jira Data Center":      {200, header("X-RateLimit-Remaining", "0", "X-RateLimit-Interval-Seconds", "5", "Retry-After", "0"), 5 * time.Second},
		"Crossref":              {200, header("x-rate-limit-limit", "5", "x-rate-limit-interval", "1s"), 206 * ms},
		"X's user": {429, header("x-rate-limit-remaining", "42", "x-rate-limit-reset", unix(time.Minute),
			"x-user-limit-24hour-remaining", "0", "x-user-limit-24hour-reset", unix(9*time.Hour)), 9 * time.Hour},
		"X's app":           {200, header("x-app-limit-24hour-remaining", "0", "x-app-limit-24hour-reset", unix(time.Hour)), time.Hour},
		"Shopify":           {200, header("X-Shopify-Shop-Api-Call-Limit", "40/40"), 900 * ms},
		"Shopify with room": {200, header("X-Shopify-Shop-Api-Call-Limit", "32/40"), 0},
		"MediaWiki":         {200, header("Retry-After", "5", "X-Database-Lag", "7"), 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			d := drive(t, fixed(0))
			d.exchange(autothrottle.Outcome{Status: c.status, Header: c.header, Exempt: true})
			_, turn, err := d.TryAcquire(d.now, key)
			if paused, ok := errors.AsType[*autothrottle.PausedError](err); ok {
				turn.At = paused.Until
			}
			if got := max(turn.At.Sub(epoch), 0); (got-c.want).Abs() > time.Microsecond || turn.Granted != (c.want == 0) {
				t.Errorf("waits %v, want %v", got, c.want)
			}
		})
	}
}

func TestAStatedNumberInFlightHolds(t *testing.T) {
	const atOnce = `"c";q=3;qu="concurrent-requests"`
	for name, c := range map[string]struct {
		header []string
		status int
		want   int
	}{
		"Crossref":           {[]string{"x-rate-limit-limit", "5", "x-rate-limit-interval", "1s", "x-concurrency-limit", "1"}, 200, 1},
		"IETF":               {[]string{"RateLimit-Policy", atOnce}, 200, 3},
		"IETF, all in use":   {[]string{"RateLimit-Policy", atOnce, "RateLimit", `"c";r=0`}, 200, 3},
		"IETF, with a quota": {[]string{"RateLimit-Policy", `"m";q=600;w=60, ` + atOnce, "RateLimit", `"m";r=599;t=60, "c";r=2`}, 200, 3},
		"on a refusal alone": {[]string{"RateLimit-Policy", atOnce, "RateLimit", `"c";r=0`}, 429, 8},
	} {
		d := drive(t, autothrottle.Settings{Policy: autothrottle.Fixed, MaxConcurrency: 8})
		d.exchange(autothrottle.Outcome{Status: c.status, Header: header(c.header...)})
		if c.status != 200 {
			d.exchange(autothrottle.Outcome{Status: 200})
		}
		sent := 0
		for {
			_, turn, _ := d.TryAcquire(d.now, key)
			if turn.Granted {
				sent++
			} else if turn.At.IsZero() {
				break
			} else {
				d.now = turn.At
			}
		}
		if took := d.now.Sub(epoch); sent != c.want || took > 500*ms {
			t.Errorf("%s: %d left in %v, want %d", name, sent, took, c.want)
		}
	}
}

func TestDockerHubsBlobsDoNotSpendItsPulls(t *testing.T) {
	d := drive(t, fixed(0))
	d.exchange(autothrottle.Outcome{Header: header("ratelimit-limit", "100;w=21600", "ratelimit-remaining", "60;w=21600")})
	for range 100 {
		d.exchange(autothrottle.Outcome{Header: header("Content-Type", "application/octet-stream")})
	}
	if took := d.now.Sub(epoch); took != 0 {
		t.Errorf("took %v", took)
	}
}
