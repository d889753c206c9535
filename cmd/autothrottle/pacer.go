package main

import (
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/cli/tuning"
)

// paceOptions holds the flags of every command that paces real requests.
type paceOptions struct {
	configFile string
	pacing     tuning.Flags
	maxWaiting int
	groupBy    crawl.Grouping
	noAdjust   []*regexp.Regexp
	redis      string
	tls        tlsOptions

	quiet                  bool
	trace, report, metrics string

	tuning tuning.Tuning // as the command began
}

func (o *paceOptions) configFlag(f *pflag.FlagSet) {
	f.StringVar(&o.configFile, "config", "", "read flags and per-host overrides from a TOML `FILE`")
}

func (o *paceOptions) throttleFlags(f *pflag.FlagSet) {
	o.pacing.Register(f)
	f.Func("group-by", "`KEY` by which hosts share a pace: host (default), domain or ip", setGrouping(&o.groupBy))
	f.Func("no-adjust", "answers from URLs that match `REGEX` leave the pace alone"+repeatable, appendPattern(&o.noAdjust))
	f.StringVar(&o.redis, "redis", "", "share each host's pace with other processes through Redis at `URL`")
}

func (o *paceOptions) observerFlags(f *pflag.FlagSet) {
	f.BoolVarP(&o.quiet, "quiet", "q", false, "show no progress and no summary")
	o.pacing.RegisterDebug(f, "print Scrapy's debug line for each response")
	f.StringVar(&o.trace, "trace", "", "record every pacing decision in `FILE`, for 'autothrottle replay'")
	f.StringVar(&o.report, "report", "", "chart the pace in a self-contained HTML `FILE`")
	f.StringVar(&o.metrics, "metrics", "", "serve Prometheus metrics at `ADDR`; a bare port binds to loopback")
}

// paceOver returns the pace that the flags give, with the file's wherever they are silent.
func (o *paceOptions) paceOver(file *fileOptions) (tuning.Tuning, error) {
	pace, err := o.pacing.Over(&file.pacing).Resolve(tuning.Adaptive)
	pace.Settings.MaxWaiting = o.maxWaiting
	for host, override := range pace.Hosts {
		pace.Hosts[host] = func(s *autothrottle.Settings) {
			override(s)
			s.MaxWaiting = o.maxWaiting
		}
	}
	return pace, err
}

func (o *paceOptions) exemptURLs() (*regexp.Regexp, error) {
	pattern, err := anyOf(o.noAdjust)
	if err != nil {
		return nil, fmt.Errorf("--no-adjust: %w", err)
	}
	return pattern, nil
}

// A pacer is one command's throttle, with what watches it: the terminal, the
// trace, the report and the metrics.
type pacer struct {
	options  *paceOptions
	cmd      *cobra.Command
	display  *progress.Display
	throttle *autothrottle.Throttle // set by startThrottle

	observers []func(autothrottle.Decision)
	cleanups  []func() error
	signalled atomic.Bool // a signal to stop came, and was left to a child process
	endless   bool        // only a signal ends the command, so that is no interruption
}

func newPacer(cmd *cobra.Command, o *paceOptions) *pacer {
	return &pacer{options: o, cmd: cmd, display: progress.New(cmd.ErrOrStderr())}
}

// startThrottle makes the throttle. It shares its pace through --redis unless it is to be local.
func (p *pacer) startThrottle(local bool) (err error) {
	o := p.options
	config := autothrottle.Config{Settings: o.tuning.Settings, Hosts: o.tuning.Hosts}
	if len(p.observers) > 0 || o.tuning.Debug || o.trace != "" || o.report != "" || o.metrics != "" {
		config.OnDecision = p.observe
	}
	if !local {
		if err := p.sharePace(&config); err != nil {
			return err
		}
	}
	if p.throttle, err = autothrottle.New(config); err != nil {
		return usageError{err}
	}
	return nil
}

func (p *pacer) atEnd(cleanup func() error) { p.cleanups = append(p.cleanups, cleanup) }

// close closes all that the command has opened, and returns the first failure.
func (p *pacer) close() (err error) {
	for _, cleanup := range slices.Backward(p.cleanups) {
		if failed := cleanup(); err == nil {
			err = failed
		}
	}
	return err
}
