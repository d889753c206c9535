package ratelimit

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

var now = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)

// headers reads "Name: value | Name: value".
func headers(text string) http.Header {
	h := http.Header{}
	for field := range strings.SplitSeq(text, " | ") {
		if name, value, ok := strings.Cut(field, ": "); ok {
			h.Add(name, value)
		}
	}
	return h
}

func TestAllowances(t *testing.T) {
	for _, c := range [][2]string{
		{`RateLimit: "m";a=50;w=30 | RateLimit-Policy: "m";q=600;w=60, "d";q=5000;w=86400`, "50 of 600 requests, 30s"},
		{`RateLimit: "m";r=50;t=30, "d";r=7 | RateLimit-Policy: "d";q=5000;w=86400`, "50 of 0 requests, 30s; 7 of 5000 requests, 24h0m0s"},
		{`RateLimit: "b";a=900;w=5 | RateLimit-Policy: "b";q=1000;qu="content-bytes";w=10`, "900 of 1000 other, 5s"},
		{`RateLimit: limit=100, remaining=50, reset=30`, "50 of 100 requests, 30s"},
		{`RateLimit-Remaining: 0;w=21600`, "0 of 0 requests, 6h0m0s"},
		{`X-RateLimit-Remaining: 4 | X-RateLimit-Limit: 60 | X-RateLimit-Reset: 1898856090`, "4 of 60 requests, 1m30s"},
		{`X-RateLimit-Remaining: 4 | X-RateLimit-Reset: 1898856090000 | Date: Mon, 04 Mar 2030 12:01:00 GMT`, "4 of 0 requests, 30s"},
		{`X-RateLimit-Remaining-Tokens: 900 | X-RateLimit-Limit-Tokens: 1000 | X-RateLimit-Reset-Tokens: 6m0s`, "900 of 1000 tokens, 6m0s"},
		{`Anthropic-RateLimit-Tokens-Remaining: 2000 | Anthropic-RateLimit-Tokens-Reset: 2030-03-04T12:00:09Z`, "1500 of 0 tokens, 9s"},
		{`X-Shopify-Shop-Api-Call-Limit: 32/40`, "8 of 40 requests, 16s"},
		{
			`X-HubSpot-RateLimit-Remaining: 98 | X-HubSpot-RateLimit-Max: 100 | X-HubSpot-RateLimit-Interval-Milliseconds: 10000 | ` +
				`X-HubSpot-RateLimit-Daily-Remaining: 5 | X-HubSpot-RateLimit-Secondly-Remaining: 0`,
			"98 of 100 requests, 10s",
		},
		{`X-HubSpot-RateLimit-Daily-Remaining: 0`, "0 of 0 requests, 1h0m0s"},
		{`X-RateLimit-Remaining: 0 | Age: 3`, ""},
		{`X-RateLimit-Remaining: -1`, ""},
		{`RateLimit: "m";a=soon`, ""},
	} {
		var got []string
		for _, a := range AppendAllowances(nil, headers(c[0]), now) {
			got = append(got, fmt.Sprintf("%v of %v %s, %v", a.Remaining, a.Limit, [...]string{"requests", "tokens", "other"}[a.Unit], a.Reset))
		}
		if strings.Join(got, "; ") != c[1] {
			t.Errorf("%s\ngot  %q\nwant %q", c[0], got, c[1])
		}
	}
}

func TestRates(t *testing.T) {
	for text, want := range map[string]Rate{
		`RateLimit-Policy: "s";q=10;w=1, "m";q=120;w=60`:                                       {Gap: 500 * time.Millisecond},
		`X-Rate-Limit-Limit: 50 | X-Rate-Limit-Interval: 1s | X-Concurrency-Limit: 5`:          {Gap: 20 * time.Millisecond, InFlight: 5},
		`RateLimit-Policy: "a";q=9;qu="concurrent-requests", "b";q=4;qu="concurrent-requests"`: {InFlight: 4},
		`RateLimit-Policy: "b";q=10;qu="content-bytes";w=1`:                                    {},
	} {
		if got, _ := ReadRate(headers(text), now); got != want {
			t.Errorf("%s: %+v, want %+v", text, got, want)
		}
	}
}

func TestWhatAnAnswerOrders(t *testing.T) {
	for _, c := range []struct {
		status              int
		headers, body, want string
	}{
		{429, "Retry-After: 7", "", "7s"},
		{429, "Retry-After: 7 | Retry-After-Ms: 250", "", "250ms"},
		{503, "Retry-After: Mon, 04 Mar 2030 12:02:00 GMT", "", "2m0s"},
		{429, "Retry-After: 3, 5", "", "5s"},
		{429, "Retry-After: -4", "", "0s"},
		{202, "Retry-After: 7", "", "0s"},
		{404, "Retry-After: 7", "", "0s"},
		{200, "Retry-After: 5 | X-Database-Lag: 9", "", "5s"},
		{429, "X-GitHub-Request-Id: 1", "", "1m0s"},
		{403, "X-GitHub-Request-Id: 1", "You have exceeded a secondary rate limit", "1m0s"},
		{403, "X-GitHub-Request-Id: 1", "Must have admin rights", "0s"},
		{429, "", `{"error": {"details": [{"retryDelay": "34.5s"`, "34.5s"},
		{400, "", `{"retryDelay": "34s"}`, "0s"},
		{429, "", `{"error": {"type": "insufficient_quota"}}`, "final"},
		{429, "", `{"error": {"code": "project_spend_limit_exceeded"}}`, "final"},
		{429, "", `{"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}`, "final"},
		{429, "", `{"error": {"message": "this is not insufficient_quota"}}`, "0s"},
		{500, "X-Should-Retry: false", "", "final"},
		{429, "X-Should-Retry: true", "", "0s"},
	} {
		h, body := headers(c.headers), []byte(c.body)
		got := max(Wait(c.status, h, now), WaitInBody(c.status, h, body, now)).String()
		if Final(c.status, h, body) {
			got = "final"
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
