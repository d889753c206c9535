package tournament

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/autothrottle/autothrottle/throttletest"
)

func TestEveryDrawIsValidAndRepeatable(t *testing.T) {
	for n := range 600 {
		server := Draw(3, n)
		if err := server.Config.Validate(); err != nil || !reflect.DeepEqual(server, Draw(3, n)) || reflect.DeepEqual(server, Draw(4, n)) {
			t.Fatalf("server %d (%s): %v", n, server, err)
		}
	}
}

func TestBestFixedFindsWhatArithmeticDoes(t *testing.T) {
	const latency = 100 * time.Millisecond
	for want, b := range map[float64]throttletest.Behavior{
		80:  {Latency: latency},
		2.5: {Latency: latency, Cores: 1},   // a visitor shares the core a quarter of the time
		5:   {Latency: latency, Workers: 1}, // half the time, it waits for half a page
		20:  {Latency: latency, Limit: throttletest.Limit{Connections: 2}},
		7:   {Latency: latency, Limit: throttletest.Limit{Rate: 7, Burst: 1}},
	} {
		best, needsPacing, err := BestFixed(t.Context(), Server{Config: throttletest.Config{Behavior: b}}, Length{Time: time.Minute})
		if err != nil || math.Abs(best.Rate/want-1) > 0.03 || needsPacing != (want < 80) {
			t.Errorf("%+v, %v; want %v/s", best, err, want)
		}
	}
}

func TestStand(t *testing.T) {
	var rounds []Round
	for n := range 21 {
		rounds = append(rounds, Round{Best: Score{Rate: 20}, Scores: []Score{{Rate: float64(20 - n), Slowdown: 1 + float64(n/14), Requests: 10, Refused: 1}}})
	}
	if got, want := Stand(rounds, 0), (Standing{Median: 0.5, Tenth: 0.1, Harmed: 7.0 / 21, Refused: 0.1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAdaptiveLeadsASmallTournament(t *testing.T) {
	rounds, err := Run(t.Context(), Options{Servers: len(kinds), Seed: 2, Length: 2 * time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	paced := where(rounds, func(r Round) bool { return r.NeedsPacing && r.Length.Pages == 0 })
	adaptive := Stand(paced, 0)
	if adaptive.Median < 0.6 || adaptive.Refused > 0.01 {
		t.Errorf("adaptive: %+v", adaptive)
	}
	for i := 1; i < len(Players); i++ {
		if s := Stand(paced, i); s.Median >= adaptive.Median && s.Harmed <= adaptive.Harmed {
			t.Errorf("%s is as fast and as fair: %+v", Players[i].Name, s)
		}
	}

	var text, lines strings.Builder
	if WriteText(&text, rounds) != nil || WriteJSON(&lines, rounds) != nil || strings.Count(lines.String(), "\n") != len(rounds)*len(Players) {
		t.Errorf("JSON:\n%s", &lines)
	}
	for _, k := range kinds {
		if !strings.Contains(text.String(), "\n"+k.name+" ") {
			t.Errorf("no row for %s in:\n%s", k.name, &text)
		}
	}
}
