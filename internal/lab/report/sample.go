package report

// A sample keeps evenly spaced items of a stream whose length is not known.
type sample[T any] struct {
	items []T // every 1<<shift-th one, from the first
	seen  int
	shift uint
}

func (s *sample[T]) offer(item T, limit int) {
	if s.seen%(1<<s.shift) == 0 {
		s.items = append(s.items, item)
		s.thin(limit)
	}
	s.seen++
}

// thin drops every second item until at most limit, which is positive, are left.
func (s *sample[T]) thin(limit int) {
	for len(s.items) > limit {
		kept := make([]T, 0, len(s.items)/2+1)
		for i := 0; i < len(s.items); i += 2 {
			kept = append(kept, s.items[i])
		}
		s.items = kept
		s.shift++
	}
}
