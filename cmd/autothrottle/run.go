package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
)

// A run joins one crawl to its throttle, its observers and the terminal.
type run struct {
	*fetchOptions
	*pacer
	// job names the shared crawl, if this is one.
	job        string
	newCrawler func(crawl.Config) (crawler, error)
	readsPages bool // it builds trees of pages, or archives them

	began  bool
	digest progress.Digest
}

// A crawler is one of package crawl or of package output.
type crawler interface {
	Run(context.Context) (crawl.Summary, error)
	Progress() crawl.Progress
}

func newRun(cmd *cobra.Command, o *fetchOptions) *run {
	return &run{fetchOptions: o, pacer: newPacer(cmd, &o.paceOptions), newCrawler: func(c crawl.Config) (crawler, error) { return crawl.New(c) }}
}

// crawl runs the crawl and closes all that it opened.
func (r *run) crawl() (crawl.Summary, error) {
	var summary crawl.Summary
	crawler, err := r.prepare()
	if err == nil {
		defer tuneRuntime(&r.config, r.readsPages)()
		stop := r.showProgress(crawler)
		summary, err = crawler.Run(r.cmd.Context())
		stop()
	}
	// A failure to flush is news after Ctrl-C, but not after an earlier failure.
	if failed := r.close(); failed != nil && (err == nil || r.interrupted(err)) {
		err = failed
	}
	if errors.Is(err, crawl.ErrNoStart) && r.mayBePlainHTTP(err) {
		err = fmt.Errorf("%w\nA URL without a scheme means https. If the site has none, begin its URL with http://", err)
	}
	if errors.Is(err, crawl.ErrNeedsBrowser) {
		err = fmt.Errorf("%w\nSign in with a browser, export its cookies, and give them with --cookies FILE.", err) //nolint:revive,staticcheck // a sentence for the user
	}
	if _, changed := errors.AsType[*crawl.ChangedError](err); changed {
		err = usageError{err}
	}
	if untrusted(err) {
		err = fmt.Errorf("%w\n%s", err, untrustedHint)
	}
	return summary, err
}

// exitError returns the error that ends the command, once the summary has been shown.
func (r *run) exitError(s crawl.Summary, err error) error {
	if err == nil && r.strict && s.Unanswered > 0 {
		return fmt.Errorf("--strict: %s left without an answer", progress.Plural(s.Unanswered, "URL"))
	}
	switch why := r.whyIncomplete(s); {
	case err == nil && why != "":
		return fmt.Errorf("%w: %s", errIncomplete, why)
	case errors.Is(err, crawl.ErrNoStart) && errors.Is(err, crawl.ErrSignedOut) && !r.strict:
		return fmt.Errorf("%w: %w", errIncomplete, err)
	}
	return err
}

// whyIncomplete returns "" for a run that is complete. A check lists the links that it could not check, and is.
func (r *run) whyIncomplete(s crawl.Summary) string {
	shortfalls := maps.Clone(s.Incomplete)
	if r.config.OnBadLink != nil {
		maps.DeleteFunc(shortfalls, func(shortfall crawl.Shortfall, _ int) bool {
			return shortfall != crawl.ShortfallTime && shortfall != crawl.ShortfallSignedOut
		})
	}
	return progress.Incomplete(shortfalls)
}

func (r *run) mayBePlainHTTP(err error) bool {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	schemeless := slices.ContainsFunc(r.config.Start, func(u string) bool { return !strings.Contains(u, "://") })
	return schemeless && (notTLS || errors.Is(err, syscall.ECONNREFUSED))
}

func (r *run) interrupted(err error) bool {
	ctx := r.cmd.Context()
	return errors.Is(err, context.Canceled) || ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
}

func (r *run) prepare() (crawler, error) {
	if err := r.useBrowser(); err != nil {
		return nil, usageError{err}
	}
	if err := r.joinJob(); err != nil {
		return nil, err
	}
	// A job's workers lease whole hosts, so their pacing stays local.
	if err := r.startThrottle(r.job != ""); err != nil {
		return nil, err
	}
	r.reloadOnHangUp()
	r.config.Throttle = r.throttle
	r.config.Resume = r.begin
	if !r.quiet {
		r.config.OnWarning = func(message string) { r.display.Println("warning: " + message) }
	}
	crawler, err := r.newCrawler(r.config)
	if err != nil {
		return nil, usageError{blameFlag(err)}
	}
	return crawler, r.serveMetrics(func() int { return crawler.Progress().Queued })
}

// blameFlag rewrites an error about a field of crawl.Config in the user's own words.
func blameFlag(err error) error {
	invalid, ok := errors.AsType[*crawl.ConfigError](err)
	if !ok {
		return err
	}
	source := map[string]string{
		"Start": "the list of start URLs", "UserAgent": "--user-agent", "Header": "--header", "Hosts": "--config", "Login": "--login", "Next": "--next", "Data": "--data",
		"Records": "--output:", "WARC": "--warc:", "Fields": "--field:", "Each": "--each:", "Columns": "--columns:", "Download": "--download", "Prune": "--prune",
	}[invalid.Field]
	return errors.New(cmp.Or(source, invalid.Field) + " " + invalid.Problem)
}

// begin is called once the crawl has accepted its state and its output files.
func (r *run) begin(mark []byte) error {
	if err := r.checkRecordings(); err != nil {
		return err
	}
	r.began = true
	return r.record(mark != nil)
}

func (r *run) showProgress(crawler crawler) (stop func()) {
	if r.quiet {
		return func() {}
	}
	return r.display.Watch(progress.Source{Progress: crawler.Progress, Status: r.config.Throttle.Status})
}

func (r *run) summarize(s crawl.Summary, err error) {
	verb := "Finished"
	switch {
	case r.interrupted(err):
		verb = "Interrupted"
	case errors.Is(err, crawl.ErrNoStart) && s.Results[crawl.Fetched] == 0:
		return // the error says it all
	case err != nil:
		verb = "Stopped"
	case r.whyIncomplete(s) != "":
		verb = "Incomplete"
	}
	for _, line := range append(progress.Summary(verb, s), r.digest.Lines(r.config.Start)...) {
		r.display.Println(line)
	}
}
