package redisjob

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

// fixture holds the commands that rebuild a job, as quoted words between tabs.
const fixture = "testdata/format1.txt"

var writeFixture = flag.Bool("write-fixture", false, "create the fixture of a new format; an existing one is never rewritten")

var fixturePost = frontier.Request{Key: "b", URL: "https://b/form", Depth: 2, Priority: 7, Referrer: "https://a/", Payload: []byte("q=1")}

// createFixture stores a job whose only worker died in mid-crawl.
func createFixture(t *testing.T) {
	ctx, client := t.Context(), redistest.Start(t, redistest.Options{}).Client()
	w := newJob(t, client).newWorker(testScope)
	w.nextID = "worker-1-00000000"
	check(t, errors.Join(w.join(ctx, true), w.Announce("note"), w.Add(ctx, page(0, 0), page(0, 1), page(1, 0), fixturePost)))
	check(t, errors.Join(w.exchange(ctx), w.exchange(ctx)))
	_, err := w.Claim(ctx, "target", "owner")
	check(t, errors.Join(err, w.Finish(take(t, w, page(0, 0).Key), nil), w.Defer(page(1, 0).Key), w.Put("t", "k", []byte("v")),
		w.SaveKey("b", []byte("pace"), time.Now().Add(time.Second)), w.Checkpoint(nil), w.exchange(ctx)))
	check(t, client.ZIncrBy(ctx, w.job.key("workers"), -60_000, w.id).Err())

	file, err := os.OpenFile(fixture, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	check(t, err)
	for _, key := range w.job.keys {
		for _, command := range rebuild(ctx, client, key) {
			for i, word := range command {
				command[i] = strconv.QuoteToASCII(word)
			}
			_, err := fmt.Fprintln(file, strings.Join(command, "\t"))
			check(t, err)
		}
	}
	check(t, file.Close())
}

func rebuild(ctx context.Context, client *redis.Client, key string) (commands [][]string) {
	switch client.Type(ctx, key).Val() {
	case "hash":
		for field, value := range client.HGetAll(ctx, key).Val() {
			commands = append(commands, []string{"HSET", key, field, value})
		}
	case "zset":
		for _, z := range client.ZRangeWithScores(ctx, key, 0, -1).Val() {
			commands = append(commands, []string{"ZADD", key, fmt.Sprintf("%.0f", z.Score), fmt.Sprint(z.Member)})
		}
	case "set":
		commands = append(commands, append([]string{"SADD", key}, client.SMembers(ctx, key).Val()...))
	case "list":
		commands = append(commands, append([]string{"RPUSH", key}, client.LRange(ctx, key, 0, -1).Val()...))
	}
	return commands
}

func TestFormat1StillOpens(t *testing.T) {
	t.Parallel()
	if *writeFixture {
		createFixture(t)
	}
	ctx, client := t.Context(), redistest.Start(t, redistest.Options{}).Client()
	text, err := os.ReadFile(fixture)
	check(t, err)
	for line := range strings.Lines(string(text)) {
		var command []any
		for quoted := range strings.SplitSeq(strings.TrimSpace(line), "\t") {
			word, err := strconv.Unquote(quoted)
			check(t, err)
			command = append(command, word)
		}
		check(t, client.Do(ctx, command...).Err())
	}
	// The dead worker's lease must be over whatever this machine's clock says.
	check(t, client.ZAddXX(ctx, newJob(t, client).key("workers"), redis.Z{Member: "worker-1-00000000"}).Err())
	if s := status(t, client); s.Finished != 1 || s.Pending != 2 || s.Deferred != 1 {
		t.Errorf("status %+v", s)
	}

	w := join(t, client)
	check(t, w.Add(ctx, page(0, 0), page(0, 2))) // the first has been seen
	for _, want := range []frontier.Request{page(0, 1), page(1, 0), fixturePost} {
		got := take(t, w, want.Key)
		if got.URL == page(0, 2).URL {
			got = take(t, w, want.Key)
		}
		want.Ticket = got.Ticket
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
	eventually(t, "one URL has been added", func() bool { return w.Counts() == frontier.Counts{Finished: 1, Pending: 4} })
	news, err := w.Changes()
	check(t, err)
	paced := func(e frontier.Event) bool { return e.Key == "b" && string(e.State) == "pace" }
	if !slices.Equal(news.Notes, []string{"note"}) || !slices.ContainsFunc(news.Events, paced) {
		t.Errorf("news %+v", news)
	}
	if value, err := w.Get(ctx, "t", "k"); string(value) != "v" || err != nil {
		t.Errorf("record %q, %v", value, err)
	}
	for owner, want := range map[string]bool{"owner": true, "other": false} {
		if got, err := w.Claim(ctx, "target", owner); got != want || err != nil {
			t.Errorf("claim by %s: %v, %v", owner, got, err)
		}
	}
}
