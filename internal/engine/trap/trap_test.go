package trap

import (
	"strings"
	"testing"
	"time"
)

const site = "http://a.test"

func TestRepeats(t *testing.T) {
	for target, want := range map[string]bool{
		"/": false,
		"/docs/api/java/util/docs/api/index.html": false,
		"/tiles/1/1/1/1.png":                      false,
		"/?id=1&id=2&id=3&id=4&id=5&id=6&id=7":    false,
		strings.Repeat("/a", 6):                   false,
		strings.Repeat("/a", 7):                   true,
		strings.Repeat("/a/b", 4):                 true,
		"/?" + strings.Repeat("sort=up&", 7):      true,
		"/x" + strings.Repeat("/", MaxSegments):   true,
	} {
		if got := Repeats(site + target); got != want {
			t.Errorf("Repeats(%s) = %v", target, got)
		}
	}
}

func TestContinues(t *testing.T) {
	for _, c := range []struct {
		from, to string
		want     bool
	}{
		{"/page/9", "/page/10", true},
		{"/list", "/list?session=abc", true},
		{"/x", "/xx", true},
		{"/s/a81bc81b-dead-4e5d-abff-90865d1e13b1", "/s/0F8FAD5B-D9CB-469F-A165-70867728950E", true},
		{"/s/face", "/s/cafe", false},
		{"/day/2031-07-31", "/month/2031-08", true},
		{"/page/9", "/item/9", false},
		{"/docs/", "/docs/intro", false},
		{"/docs", "/docs/intro", false},
		{"/2031-07", "/about", false},
	} {
		if got := Continues(site+c.from, site+c.to); got != c.want {
			t.Errorf("Continues(%s, %s) = %v", c.from, c.to, got)
		}
	}
}

func TestLengthOfASeries(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		target string
		yield  Yield
		steps  int
	}{
		{"/page/2", Fruitful, 20_000},
		{"/page/2", Barren, 5000},
		{"/page/2", Hollow, 1000},
		{"/forum/3/4512", Barren, 5000},
		{"/2029/12/post", Fruitful, 20_000},
		{"/cal/2040-01", Fruitful, 50},
		{"/cal/01-1950", Fruitful, 50},
		{"/cal/20400131", Fruitful, 50},
		{"/cal?year=2040", Fruitful, 50},
	} {
		steps := 0
		for s := Series(0).Step(site+c.target, c.yield, now); !s.Endless(); s = s.Step(site+c.target, c.yield, now) {
			steps++
		}
		if steps != c.steps {
			t.Errorf("%s, yield %v: %d steps, want %d", c.target, c.yield, steps, c.steps)
		}
	}
}
