package crawl

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/net/fetch"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

const addBatch = 1000

// A seeder queues the URLs that a pass begins with.
type seeder struct {
	ctx      context.Context
	frontier frontier.Frontier
	scope    *scope
	keys     *slotKeys
	tally    *tally
}

func (s *seeder) addStarts(starts []string) error {
	payload := detail{Start: true}.payload()
	if len(starts) > frontier.MaxHeldKeys {
		// A long list goes to disk, where a host's URLs cost least if they come together.
		starts = sortedByHost(starts)
	}
	for urls := range slices.Chunk(starts, addBatch) {
		requests := make([]frontier.Request, len(urls))
		for i, u := range urls {
			requests[i] = frontier.Request{URL: u, Payload: payload}
		}
		if err := s.add(requests); err != nil {
			return err
		}
	}
	return nil
}

// sortedByHost keeps the order of each host's URLs.
func sortedByHost(urls []string) []string {
	byHost := map[string][]string{}
	for _, u := range urls {
		host := weburl.Host(u)
		byHost[host] = append(byHost[host], u)
	}
	sorted := make([]string, 0, len(urls))
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		sorted = append(sorted, byHost[host]...)
	}
	return sorted
}

// add finds the requests' slots and queues them.
func (s *seeder) add(requests []frontier.Request) error {
	var lookups errgroup.Group
	lookups.SetLimit(fetch.MaxLookups)
	for i := range requests {
		find := func() error {
			requests[i].Key = s.keys.of(requests[i].URL)
			return s.ctx.Err()
		}
		if s.keys.grouping == ByIP {
			lookups.Go(find)
		} else if err := find(); err != nil {
			return err
		}
	}
	if err := lookups.Wait(); err != nil {
		return err
	}
	err := s.frontier.Add(s.ctx, requests...)
	queued := int(s.frontier.Counts().Pending)
	s.tally.update(func(sum *Summary) { sum.Queued = queued }) // a long list shows its progress
	return err
}

// addEarlier queues the earlier passes' URLs that are still in scope.
func (s *seeder) addEarlier(store *frontier.Store) error {
	var batch []frontier.Request
	err := store.Scan(memoTable, "", func(key string, stored []byte) error {
		m, err := parseMemo(stored)
		if err != nil {
			return err
		}
		request := m.request(key)
		if !m.Queued || !s.stillWanted(m, []byte(request.URL)) {
			return nil
		}
		if err := s.reclaim(request.URL, m); err != nil {
			return err
		}
		request.Payload = m.Detail.payload()
		if batch = append(batch, request); len(batch) < addBatch {
			return nil
		}
		err, batch = s.add(batch), batch[:0]
		return err
	})
	if err != nil {
		return err
	}
	return s.add(batch)
}

func (s *seeder) stillWanted(m *memo, u []byte) bool {
	switch {
	case m.Detail.Start: // those that are still start URLs have been queued
		m.Detail.Start = false
		return s.scope.contains(u)
	case m.Detail.Asset > 0 && s.scope.cfg.Assets:
		return s.scope.wantsAsset(u)
	case s.scope.tooDeep(m.Depth):
		return false
	case m.Detail.Own != nil:
		return true
	case m.Detail.Sitemap > 0:
		return !s.scope.excludes(u)
	}
	return s.scope.contains(u)
}
