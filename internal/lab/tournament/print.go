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
	Harmed        float64 // the share of servers slowed beyond HarmfulSlowdown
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
		if score.Slowdown > HarmfulSlowdown {
			s.Harmed++
		}
		s.Refused += float64(score.Refused)
		requests += score.Requests
	}
	slices.Sort(shares)
	last := len(shares) - 1
	return Standing{shares[last/2], shares[last/10], s.Harmed / float64(len(rounds)), s.Refused / float64(max(requests, 1))}
}

// WriteText writes the standings of the long crawls, apart for the servers that need pacing.
// Then come the first player's short crawls, its long ones by kind of server, and its worst.
func WriteText(w io.Writer, all []Round) error {
	rounds := where(all, func(r Round) bool { return r.Length.Pages == 0 })
	out := bufio.NewWriter(w)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	heading := func(format string, args ...any) {
		fmt.Fprintf(table, "\n%s\tmedian\t10th percentile\tslowed over %vx\trefused\n", fmt.Sprintf(format, args...), HarmfulSlowdown)
	}
	row := func(name string, rounds []Round, player int) {
		if len(rounds) > 0 {
			s := Stand(rounds, player)
			fmt.Fprintf(table, "%s\t%.0f%%\t%.0f%%\t%.1f%% of servers\t%.2f%%\n", name, 100*s.Median, 100*s.Tenth, 100*s.Harmed, 100*s.Refused)
		}
	}
	fmt.Fprintf(table, "Pages a second on %d servers, as a share of the best fixed pace for each:\n", len(rounds))
	for _, group := range []struct {
		name        string
		needsPacing bool
	}{{"need pacing", true}, {"can take the cap", false}} {
		some := where(rounds, func(r Round) bool { return r.NeedsPacing == group.needsPacing })
		heading("%d that %s", len(some), group.name)
		for i, p := range Players {
			row(p.Name, some, i)
		}
	}
	heading("%s in a crawl of", Players[0].Name)
	for _, pages := range shortCrawls {
		short := where(all, func(r Round) bool { return r.Length.Pages == pages })
		row(fmt.Sprint(pages, " pages, need pacing"), where(short, func(r Round) bool { return r.NeedsPacing }), 0)
		row(fmt.Sprint(pages, " pages, can take the cap"), where(short, func(r Round) bool { return !r.NeedsPacing }), 0)
	}
	heading("%s on", Players[0].Name)
	for _, k := range kinds {
		row(k.name, where(rounds, func(r Round) bool { return r.Server.Kind == k.name }), 0)
	}
	writeDownloads(table, where(rounds, func(r Round) bool { return r.Server.Config.Link > 0 }))
	writeWorst(table, "slowest", rounds, func(r Round) float64 { return r.Share(0) })
	writeWorst(table, "least fair", rounds, func(r Round) float64 { return -r.Scores[0].Slowdown })
	return cmp.Or(table.Flush(), out.Flush())
}

// writeDownloads writes how much each player slows a download on a full link.
func writeDownloads(table io.Writer, rounds []Round) {
	if len(rounds) == 0 {
		return
	}
	fmt.Fprint(table, "\na download on a full link\tmedian\tworst\n")
	for i, p := range Players {
		var slowdowns []float64
		for _, r := range rounds {
			slowdowns = append(slowdowns, r.Scores[i].Download)
		}
		slices.Sort(slowdowns)
		fmt.Fprintf(table, "%s\t%.1fx\t%.1fx\n", p.Name, slowdowns[(len(rounds)-1)/2], slices.Max(slowdowns))
	}
}

func where(rounds []Round, keep func(Round) bool) []Round {
	return slices.DeleteFunc(slices.Clone(rounds), func(r Round) bool { return !keep(r) })
}

func writeWorst(table io.Writer, title string, rounds []Round, merit func(Round) float64) {
	const shown = 5
	fmt.Fprintf(table, "\n%s\tshare\tslowdown\tserver\n", title)
	sorted := slices.SortedStableFunc(slices.Values(rounds), func(a, b Round) int { return cmp.Compare(merit(a), merit(b)) })
	for _, r := range sorted[:min(shown, len(sorted))] {
		fmt.Fprintf(table, "%d %s\t%.0f%%\t%.2fx\t%s\n", r.Server.Number, r.Server.Kind, 100*r.Share(0), r.Scores[0].Slowdown, r.Server)
	}
}

// WriteJSON writes a line for each player in each crawl.
func WriteJSON(w io.Writer, rounds []Round) error {
	type line struct {
		Server      int     `json:"server"`
		Kind        string  `json:"kind"`
		Description string  `json:"description"`
		Pages       int     `json:"pages,omitempty"` // of a short crawl
		Policy      string  `json:"policy"`
		Rate        float64 `json:"rate"`
		BestRate    float64 `json:"best_rate"`
		Slowdown    float64 `json:"slowdown"`
		Requests    int     `json:"requests"`
		Refused     int     `json:"refused"`
		NeedsPacing bool    `json:"needs_pacing"`
	}
	encoder := json.NewEncoder(w)
	for _, r := range rounds {
		for i, s := range r.Scores {
			l := line{r.Server.Number, r.Server.Kind, r.Server.String(), r.Length.Pages, Players[i].Name, s.Rate, r.Best.Rate, s.Slowdown, s.Requests, s.Refused, r.NeedsPacing}
			if err := encoder.Encode(l); err != nil {
				return err
			}
		}
	}
	return nil
}
