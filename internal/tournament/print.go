package tournament

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// A Standing sums up one player over some rounds.
type Standing struct {
	Median, Tenth float64 // of its share of the best fixed pace
	Unfair        float64 // the share of servers slowed beyond FairSlowdown
	Refused       float64 // the share of its requests
}

// Stand returns a player's standing over at least one round.
func Stand(rounds []Round, player int) Standing {
	var s Standing
	var shares []float64
	requests := 0
	for _, r := range rounds {
		score := r.Scores[player]
		shares = append(shares, r.Share(player))
		if score.Slowdown > FairSlowdown {
			s.Unfair++
		}
		s.Refused += float64(score.Refused)
		requests += score.Requests
	}
	slices.Sort(shares)
	last := len(shares) - 1
	return Standing{shares[last/2], shares[last/10], s.Unfair / float64(len(rounds)), s.Refused / float64(max(requests, 1))}
}

// WriteText writes the standings, the first player's by kind of server, and its worst rounds.
func WriteText(w io.Writer, rounds []Round) error {
	out := bufio.NewWriter(w)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	heading := func(first string) {
		fmt.Fprintf(table, "%s\tmedian\t10th percentile\tslowed over %vx\trefused\n", first, FairSlowdown)
	}
	row := func(name string, s Standing) {
		fmt.Fprintf(table, "%s\t%.0f%%\t%.0f%%\t%.1f%% of servers\t%.2f%%\n", name, 100*s.Median, 100*s.Tenth, 100*s.Unfair, 100*s.Refused)
	}
	fmt.Fprintf(table, "Pages a second on %d servers, as a share of the best fixed pace for each:\n\n", len(rounds))
	heading("policy")
	for i, p := range Players {
		row(p.Name, Stand(rounds, i))
	}
	fmt.Fprintln(table)
	heading(Players[0].Name + " on")
	for _, k := range kinds[:min(len(kinds), len(rounds))] {
		row(k.name, Stand(slices.DeleteFunc(slices.Clone(rounds), func(r Round) bool { return r.Server.Kind != k.name }), 0))
	}
	writeWorst(table, "slowest", rounds, func(r Round) float64 { return r.Share(0) })
	writeWorst(table, "least fair", rounds, func(r Round) float64 { return -r.Scores[0].Slowdown })
	return cmp.Or(table.Flush(), out.Flush())
}

func writeWorst(table io.Writer, title string, rounds []Round, merit func(Round) float64) {
	const shown = 5
	fmt.Fprintf(table, "\n%s\tshare\tslowdown\tserver\n", title)
	sorted := slices.SortedStableFunc(slices.Values(rounds), func(a, b Round) int { return cmp.Compare(merit(a), merit(b)) })
	for _, r := range sorted[:min(shown, len(sorted))] {
		fmt.Fprintf(table, "%d %s\t%.0f%%\t%.2fx\t%s\n", r.Server.Number, r.Server.Kind, 100*r.Share(0), r.Scores[0].Slowdown, r.Server)
	}
}

// WriteJSON writes a line for each player on each server.
func WriteJSON(w io.Writer, rounds []Round) error {
	type line struct {
		Server      int     `json:"server"`
		Kind        string  `json:"kind"`
		Description string  `json:"description"`
		Policy      string  `json:"policy"`
		Rate        float64 `json:"rate"`
		BestRate    float64 `json:"best_rate"`
		Slowdown    float64 `json:"slowdown"`
		Requests    int     `json:"requests"`
		Refused     int     `json:"refused"`
	}
	encoder := json.NewEncoder(w)
	for _, r := range rounds {
		for i, s := range r.Scores {
			l := line{r.Server.Number, r.Server.Kind, r.Server.String(), Players[i].Name, s.Rate, r.Best.Rate, s.Slowdown, s.Requests, s.Refused}
			if err := encoder.Encode(l); err != nil {
				return err
			}
		}
	}
	return nil
}
