package report

import (
	"strings"
	"testing"
	"time"
)

func TestTheSettledPaceOfAShortRunIsExact(t *testing.T) {
	for gap, want := range map[time.Duration]string{
		time.Second: "was 1 page a second", 502 * ms: "was 2 pages a second", 5 * time.Minute: "was 0.0033 pages a second",
	} {
		for responses := 3; responses < 15; responses++ {
			r := New("")
			run := r.AddRun("", adaptive)
			for n := range responses {
				run.Record(response("example.com", time.Duration(n)*gap, 50*ms, 200))
			}
			if got := r.view().Series[0].Settled; !strings.Contains(got, want) {
				t.Errorf("%d responses, %v apart: %q", responses, gap, got)
			}
		}
	}
}

func TestAViewOfSeveralSaysWhosePaceItGives(t *testing.T) {
	all := exampleReport(t).view().Series
	for place, want := range map[int]string{1: "of the busiest host, a.example, was 13 pages", 5: "of “patient” was 1 page"} {
		if got := all[place].Settled; !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q in it", all[place].Name, got, want)
		}
	}
}
