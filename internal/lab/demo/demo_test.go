package demo

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
)

func TestEachSecondOfEachActHasALine(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := play(t.Context(), &out, []act{{2, 6, "Healthy"}, {1, 2, "Slow"}}); err != nil {
		t.Fatal(err)
	}
	const figures = ` [#.]+ +\d+ +\S+  .*\n`
	want := regexp.MustCompile(`Healthy: it can serve 150 .*\n  1s` + figures + `  2s` + figures +
		`Slow: it can serve 50 .*\n  3s` + figures + `\n[1-9]\d* pages?, `)
	if !want.MatchString(out.String()) {
		t.Errorf("the demo printed:\n%s", &out)
	}
}

func TestCancellingEndsTheDemo(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Run(ctx, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

func TestBarShowsPaceWithinCapacity(t *testing.T) {
	for _, c := range []struct {
		pace, capacity float64
		want           string
	}{{0, 50, "....."}, {30, 50, "###.."}, {60, 50, "######"}, {999, 150, "###############"}} {
		if got := bar(c.pace, c.capacity, 150); got != c.want {
			t.Errorf("bar(%v, %v) = %q, want %q", c.pace, c.capacity, got, c.want)
		}
	}
}
