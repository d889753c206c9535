package main

import (
	"errors"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/redisjob"
)

const tooLargeHint = "Some bodies were too large to read. --max-body-size allows larger ones."

const signedOutHint = "Signed-out URLs need a session. Give fresh --cookies, or --login; --exclude leaves out those that your account may not see."

// hints say what the user can do next, if that is not plain.
func (o *crawlOptions) hints(s crawl.Summary, err error) (hints []string) {
	stateful := o.config.State != ""
	resumable := stateful || o.job != ""
	switch {
	case errors.Is(err, crawl.ErrNoStart) && o.metTooLarge:
		return []string{tooLargeHint}
	case errors.Is(err, crawl.ErrSignedOut):
		return []string{signedOutHint}
	case errors.Is(err, crawl.ErrNoStart), errors.Is(err, crawl.ErrLogin), errors.Is(err, redisjob.ErrDamaged), errors.Is(err, redisjob.ErrNotFound):
		return nil
	case err != nil && resumable:
		return []string{"Run the same command to resume."}
	case err != nil:
		return []string{"With --state DIR, a crawl can be resumed."}
	}
	add := func(applies bool, hint string) {
		if applies {
			hints = append(hints, hint)
		}
	}
	throttled, blocked, deferred := s.Results[crawl.Throttled], s.Results[crawl.Blocked], s.Results[crawl.Deferred]
	_, outOfTime := s.Incomplete[crawl.ShortfallTime]
	add(outOfTime && resumable, "Run the same command to go on.")
	add(outOfTime && !resumable, "With --state DIR, a later run would go on from here.")
	add(throttled > 0, "Throttled URLs were still refused when their attempts ran out. A lower --max-rate, or a later run, may get them.")
	add(blocked > 0, "Blocked URLs met a ban or a challenge, which their errors name. Wait and try a lower --max-rate, or ask the site's owner for access.")
	add(s.Results[crawl.SignedOut] > 0, signedOutHint)
	add(s.Deferred > 0 && resumable, "Run the same command later to fetch the deferred URLs.")
	add(deferred > 0 && !resumable, "With --state DIR, a later run would fetch the deferred URLs. --max-wait allows a longer pause.")
	add(throttled+blocked > 0 && !resumable, "With --state DIR, --retry-failed would ask again for just the URLs that failed.")
	add(stateful && s.Unanswered > deferred && s.Queued == 0, "Add --retry-failed to ask again for just the URLs that failed.")

	add(o.config.RetryFailed && s.Records == 0, "No URL had failed.")
	add(o.job != "" && s.Requests == 0 && s.Queued == 0 && s.Deferred == 0, "The job is already finished. To crawl it again, first use 'autothrottle delete'.")
	add(stateful && !o.config.RetryFailed && s.Records == 0 && s.Earlier > 0 && s.Queued == 0, "This crawl had already finished. Add --refresh to revisit it.")

	add(o.metUntrusted, untrustedHint)
	add(o.metTooLarge, tooLargeHint)
	bare := o.output.WARC != "" && !o.config.Assets && !o.config.RenderAll
	add(bare && s.Rendered == 0, "Pages replay without their styles and images, unless --assets archives those too.")
	add(bare && s.Rendered > 0 && s.Rendered < s.Results[crawl.Fetched], "Pages that were not rendered replay without their styles and images, unless --assets archives those too.")
	return hints
}
