package autothrottle_test

import (
	"io"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle"
)

func TestScrapyRule(t *testing.T) {
	type step struct {
		outcome autothrottle.Outcome
		delay   time.Duration
	}
	answer := func(status int, latency time.Duration) autothrottle.Outcome {
		return autothrottle.Outcome{Status: status, Latency: latency}
	}
	for name, c := range map[string]struct {
		settings autothrottle.Settings
		steps    []step
	}{
		"falls by halves": {
			autothrottle.Settings{StartDelay: time.Second},
			[]step{{answer(200, 200*ms), 600 * ms}, {answer(200, 200*ms), 400 * ms}, {answer(0, 200*ms), 300 * ms}},
		},
		"rises at once": {
			autothrottle.Settings{StartDelay: 100 * ms},
			[]step{{answer(200, 900*ms), 900 * ms}},
		},
		"divides by the target": {
			autothrottle.Settings{TargetConcurrency: 4},
			[]step{{answer(200, 400*ms), 100 * ms}, {answer(200, 200*ms), 75 * ms}},
		},
		"a target below one": {
			autothrottle.Settings{TargetConcurrency: 0.5},
			[]step{{answer(200, 400*ms), 800 * ms}},
		},
		"only a 200 lowers the delay": {
			autothrottle.Settings{StartDelay: time.Second},
			[]step{
				{answer(404, 10*ms), time.Second},
				{answer(204, 10*ms), time.Second},
				{answer(301, 10*ms), time.Second},
				{autothrottle.Outcome{Err: io.ErrUnexpectedEOF, Latency: 10 * ms}, time.Second},
				{answer(500, 3*time.Second), 3 * time.Second},
			},
		},
		"clamps": {
			autothrottle.Settings{MinDelay: 300 * ms, MaxDelay: 2 * time.Second},
			[]step{{answer(200, 10*ms), 300 * ms}, {answer(200, 9*time.Second), 2 * time.Second}},
		},
		"an exempt request changes nothing": {
			autothrottle.Settings{StartDelay: time.Second},
			[]step{{autothrottle.Outcome{Latency: 9 * time.Second, Exempt: true}, time.Second}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.settings.Policy = autothrottle.Scrapy
			d := drive(t, c.settings)
			for i, s := range c.steps {
				if got := d.exchange(s.outcome); got.New.Delay != s.delay || got.Reason == "" {
					t.Errorf("step %d: delay %v (%q), want %v", i, got.New.Delay, got.Reason, s.delay)
				}
			}
		})
	}
}

func TestScrapyStartsAtTheLargerOfStartAndMinimum(t *testing.T) {
	s := autothrottle.ScrapyDefaults()
	if got := autothrottle.Scrapy(s).Pace().Delay; got != 5*time.Second {
		t.Errorf("default start = %v", got)
	}
	s.MinDelay = 7 * time.Second
	if got := autothrottle.Scrapy(s).Pace().Delay; got != s.MinDelay {
		t.Errorf("start = %v, want %v", got, s.MinDelay)
	}
}
