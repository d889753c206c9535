package main

import "slices"

// A fullText labels a page with all the words of its content.
type fullText struct {
	truth []int32   // the words of the content
	words [][]int32 // by block
}

// label finds the content's words among the page's. The longest common runs
// go first, so a heading is found above its text and not in the table of
// contents. The words left over are shared among all their occurrences.
func (t fullText) label(p *page) {
	all := slices.Concat(t.words...)
	found, used := make([]bool, len(all)), make([]bool, len(t.truth))
	for _, r := range commonRuns(all, t.truth) {
		for i := range r.length {
			if !found[r.inPage+i] && !used[r.inTruth+i] {
				found[r.inPage+i], used[r.inTruth+i] = true, true
			}
		}
	}
	wanted, spare := map[int32]float32{}, map[int32]float32{}
	for i, word := range t.truth {
		if !used[i] {
			wanted[word]++
		}
	}
	for i, word := range all {
		if !found[i] {
			spare[word]++
		}
	}
	for _, words := range t.words {
		var content float32
		for i, word := range words {
			if found[i] {
				content++
			} else {
				content += min(1, wanted[word]/spare[word])
			}
		}
		found = found[len(words):]
		size := float32(len(words))
		p.labels = append(p.labels, content/max(size, 1))
		p.weights = append(p.weights, min(size+5, 150)/(float32(len(t.truth))+0.25*float32(len(all))+50))
	}
}

type run struct{ inPage, inTruth, length int }

// commonRuns returns the runs of three words or more that both texts have, longest first.
func commonRuns(all, truth []int32) (runs []run) {
	const shortest = 3
	starts := map[[shortest]int32][]int{}
	for j := range len(truth) - shortest + 1 {
		key := [shortest]int32(truth[j:])
		starts[key] = append(starts[key], j)
	}
	for i := range len(all) - shortest + 1 {
		for _, j := range starts[[shortest]int32(all[i:])] {
			if i > 0 && j > 0 && all[i-1] == truth[j-1] {
				continue
			}
			length := shortest
			for i+length < len(all) && j+length < len(truth) && all[i+length] == truth[j+length] {
				length++
			}
			runs = append(runs, run{i, j, length})
		}
	}
	slices.SortStableFunc(runs, func(a, b run) int { return b.length - a.length })
	return runs
}

// count returns how many words the blocks that are kept have, and how many of those are content.
func (t fullText) count(kept []bool) (got, right int) {
	wanted := map[int32]int{}
	for _, word := range t.truth {
		wanted[word]++
	}
	for k := range kept {
		if !kept[k] {
			continue
		}
		got += len(t.words[k])
		for _, word := range t.words[k] {
			if wanted[word]--; wanted[word] >= 0 {
				right++
			}
		}
	}
	return got, right
}

// score returns the F1 of the words.
func (t fullText) score(kept []bool) float64 {
	got, right := t.count(kept)
	if got+len(t.truth) == 0 {
		return 1
	}
	return 2 * float64(right) / float64(got+len(t.truth))
}
