package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/net/redisconn"
	"github.com/autothrottle/autothrottle/redisgate"
	"github.com/autothrottle/autothrottle/redisjob"
)

// connectRedis joins the job, if there is one, and otherwise shares the pace.
// A job's workers lease whole hosts, so their pacing stays local.
func (r *run) connectRedis(pacing *autothrottle.Config) error {
	// An unset shell variable must not turn one polite client into many.
	for _, name := range []string{"redis", "job"} {
		if flag := r.cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return usageErrorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	if r.redis == "" {
		return nil
	}
	use := redisconn.Pacing
	if r.job != "" {
		use = redisconn.Job
	}
	client, err := connect(r.cmd.Context(), r.redis, &use)
	if err != nil {
		return err
	}
	r.atEnd(client.Close)
	if r.job != "" {
		job, err := redisjob.New(client, r.job, redisjob.Options{Logger: slog.New(displayHandler{display: r.display})})
		if err != nil {
			return usageErrorf("--job: %w", err)
		}
		r.config.Job = job
		return nil
	}
	gate := redisgate.New(client, redisgate.Options{OnOutage: r.reportOutage})
	r.atEnd(func() error { gate.Close(); return nil })
	pacing.Gate = gate
	return nil
}

// reportOutage speaks even with --quiet, since losing Redis changes what the crawl does.
func (r *run) reportOutage(err error) {
	if err != nil {
		r.display.Println(fmt.Sprintf("warning: lost Redis (%v): slowing to a cautious local pace", err))
	} else {
		r.display.Println("Redis is back: sharing the pace again")
	}
}

// connect checks that the server is fit for use, unless that is nil.
func connect(ctx context.Context, url string, use *redisconn.Use) (redis.UniversalClient, error) {
	server, err := redisconn.Parse(url)
	if err != nil {
		return nil, usageErrorf("--redis: %w", err)
	}
	client, err := server.Connect(ctx)
	if err == nil && use != nil {
		if err = server.Check(ctx, client, *use); err != nil {
			_ = client.Close()
		}
	}
	return client, prefixed("--redis", err)
}

// A displayHandler writes a message and its attributes as one plain line, above
// the live table.
type displayHandler struct {
	display *progress.Display
	attrs   string
}

func (displayHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h displayHandler) WithGroup(string) slog.Handler { return h }

func (h displayHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.attrs += "; " + attr.String()
	}
	return h
}

func (h displayHandler) Handle(_ context.Context, record slog.Record) error {
	var line strings.Builder
	if record.Level >= slog.LevelWarn {
		line.WriteString("warning: ")
	}
	line.WriteString(record.Message + h.attrs)
	for attr := range record.Attrs {
		line.WriteString("; " + attr.String())
	}
	h.display.Println(line.String())
	return nil
}
