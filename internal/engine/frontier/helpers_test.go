package frontier

import (
	"fmt"
	"testing"
)

// tinyLimits make a store spill every few requests, and overfill its filter.
var tinyLimits = limits{memory: 12 << 10, cache: 128, filter: 64, keys: 3}

type fataler interface {
	Helper()
	Fatal(args ...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openForTest(t testing.TB, dir string, l limits) *Store {
	t.Helper()
	s, err := open(dir, l)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func page(host string, n int) Request {
	return Request{Key: host, URL: fmt.Sprintf("https://%s/p/%d", host, n)}
}

// drain crawls s to its end as a crawler would, checkpointing after each round
// of its keys with what mark returns. visit returns a request's links.
func drain(s *Store, mark func() []byte, visit func(Request) []Request) error {
	held := map[string]bool{}
	for !s.Done() {
		news, err := s.Changes()
		if err != nil {
			return err
		}
		for _, e := range news.Events {
			if held[e.Key] = true; e.Kind == Lost {
				delete(held, e.Key)
			}
		}
		if len(held) == 0 {
			return fmt.Errorf("no key is held, with %+v", s.Counts())
		}
		for key := range held {
			r, ok, err := s.Take(key)
			if ok {
				err = s.Finish(r, visit(r))
			}
			if err != nil {
				return err
			}
		}
		if err := s.Checkpoint(mark()); err != nil {
			return err
		}
	}
	return nil
}

func drainURLs(t testing.TB, s *Store) (urls []string) {
	t.Helper()
	check(t, drain(s, func() []byte { return nil }, func(r Request) []Request {
		urls = append(urls, r.URL)
		return nil
	}))
	return urls
}
