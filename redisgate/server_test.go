package redisgate

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

// checkSharing fails unless one process's request holds up the other's.
func checkSharing(t *testing.T, a, b redis.UniversalClient, keys ...string) {
	t.Helper()
	s := autothrottle.Settings{MinDelay: time.Hour}
	first, second := join(t, a, s), join(t, b, s)
	for _, key := range keys {
		if _, err := first.try(key); err != nil {
			t.Fatal(err)
		}
		if _, err := second.try(key); !errors.As(err, new(*autothrottle.DeadlineError)) {
			t.Errorf("%q: got %v, want to wait for the other process's delay", key, err)
		}
	}
	if len(first.outages) > 0 {
		t.Error(<-first.outages)
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Options{Password: "secret"})
	keys := []string{"", "}", "{}", "a}b{c}"}
	for i := range 12 {
		keys = append(keys, fmt.Sprintf("host%d.example", i))
	}
	checkSharing(t, cluster.Client(), cluster.Client(), keys...)
	for _, node := range cluster.Nodes {
		if node.Client().DBSize(t.Context()).Val() == 0 {
			t.Errorf("%s holds no host", node.Addr)
		}
	}

	leads := newSpy(autothrottle.Pace{})
	defer join(t, cluster.Client(), leads.settings()).acquire().Release()
	join(t, cluster.Client(), autothrottle.Settings{}).request()
	receive(t, leads.seen)
}

func TestPasswordAndTLS(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Password: "p@ss/word", TLS: true})
	checkSharing(t, server.Client(), server.Client(), host)
}

func TestUserWithoutChannels(t *testing.T) {
	server := startRedis(t)
	err := server.Client().ACLSetUser(t.Context(), "crawler", "on", ">secret", "~autothrottle:pace:*", "resetchannels", "+@all").Err()
	if err != nil {
		t.Fatal(err)
	}
	var all []*process
	for range 2 {
		client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "crawler", Password: "secret"})
		t.Cleanup(func() { _ = client.Close() })
		all = append(all, join(t, client, autothrottle.Settings{MaxConcurrency: 1}))
	}
	together(all, 3)
	if n := len(all[0].outages) + len(all[1].outages); n > 0 {
		t.Errorf("%d outages", n)
	}
}

func TestKeysAreVersionedAndExpire(t *testing.T) {
	server := startRedis(t)
	client := server.Client()
	all := joinThree(t, server, autothrottle.Settings{})
	defer all[0].acquire().Release()
	all[1].request()
	want := []string{"autothrottle:pace:v1:{host:example.com}:log", "autothrottle:pace:v1:{host:example.com}:state"}
	eventually(t, "both keys exist, and no other", func() bool {
		return slices.Equal(slices.Sorted(slices.Values(client.Keys(t.Context(), "*").Val())), want)
	})
	for _, key := range want {
		if life := client.PTTL(t.Context(), key).Val(); life <= 0 || life > 10*time.Minute {
			t.Errorf("%s expires in %v", key, life)
		}
	}
}

// Processes of different releases meet in Redis, so version 1 must stay readable.
func TestReadsVersion1(t *testing.T) {
	client := startRedis(t).Client()
	ctx := t.Context()
	now := client.Time(ctx).Val().UnixMicro()
	client.HSet(ctx, stateKey(host),
		"epoch", "1700000000000000", "logged", "7", "delay", "1500", "concurrency", "3", "limit", "9.5", "reason", "holding",
		"sent", "1700000000000000", "beat", "1700000000000000", "jitter", "1", "paused", "0",
		"@OTHER.1", fmt.Sprintf("1700000000000000 %d 1700000000000000 0 12 0 1 0 8", now+time.Hour.Microseconds()))
	p := join(t, client, autothrottle.Settings{})
	defer p.acquire().Release()
	want := autothrottle.Pace{Delay: 1500 * time.Microsecond, Concurrency: 3, Limit: 9.5, Reason: "holding"}
	if got := p.status().Pace; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}

	_, err := client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.RPush(ctx, "autothrottle:pace:v1:{host:example.com}:log", fmt.Sprint(now,
			` OTHER.1 {"age":10,"took":900,"latency":800,"in_flight":2,"status":429,"path":"/a","header":{"Retry-After":["300"]}}`))
		tx.HIncrBy(ctx, stateKey(host), "logged", 1)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, "the logged Retry-After is obeyed", func() bool { return time.Until(p.status().PausedUntil) > 4*time.Minute })
}
