package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/net/redisconn"
	"github.com/autothrottle/autothrottle/redisgate"
	"github.com/autothrottle/autothrottle/redisjob"
)

// joinJob joins the shared crawl, if there is one.
func (r *run) joinJob() error {
	if err := refuseEmpty(r.cmd, "job"); err != nil || r.job == "" {
		return err
	}
	client, err := r.connectRedis(redisconn.Job)
	if err != nil {
		return err
	}
	job, err := redisjob.New(client, r.job, redisjob.Options{Logger: slog.New(displayHandler{display: r.display})})
	if err != nil {
		return usageErrorf("--job: %w", err)
	}
	r.config.Job = job
	return nil
}

func (p *pacer) sharePace(config *autothrottle.Config) error {
	if err := refuseEmpty(p.cmd, "redis"); err != nil || p.options.redis == "" {
		return err
	}
	client, err := p.connectRedis(redisconn.Pacing)
	if err != nil {
		return err
	}
	gate := redisgate.New(client, redisgate.Options{OnOutage: p.reportOutage})
	p.atEnd(func() error { gate.Close(); return nil })
	config.Gate = gate
	return nil
}

// refuseEmpty keeps an unset shell variable from turning one polite client into many.
func refuseEmpty(cmd *cobra.Command, name string) error {
	if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
		return usageErrorf("--%s is empty: give it a value, or leave it out", name)
	}
	return nil
}

func (p *pacer) connectRedis(use redisconn.Use) (redis.UniversalClient, error) {
	client, err := connect(p.cmd.Context(), p.options.redis, &use)
	if err == nil {
		p.atEnd(client.Close)
	}
	return client, err
}

// reportOutage speaks even with --quiet, since losing Redis changes the pace.
func (p *pacer) reportOutage(err error) {
	if err != nil {
		p.display.Println(fmt.Sprintf("warning: lost Redis (%v): slowing to a cautious local pace", err))
	} else {
		p.display.Println("Redis is back: sharing the pace again")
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
