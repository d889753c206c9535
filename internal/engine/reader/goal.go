package reader

import (
	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// A Goal is what a crawl wants of pages and links. [Collect] is that of an ordinary
// crawl, and package linkcheck has the other. Each reader has its own.
type Goal interface {
	// Needs says how much of an answer is looked at, once its header is there.
	Needs(*task.Task, *task.Answer) Need
	// TakesLinks reports whether a page's links are looked at, and Follows whether those of one kind are requested.
	TakesLinks(t *task.Task, base weburl.Base, links []htmlscan.Link) bool
	Follows(htmlscan.Kind) bool

	// SawHTML is shown every HTML page that has succeeded.
	SawHTML(weburl.Base, *htmlscan.Page)
	// SawLinks is shown every page and style sheet whose links are taken, and SawLink one from a sitemap or a header.
	SawLinks(*task.Task, weburl.Base, *htmlscan.Page)
	SawLink(t *task.Task, base weburl.Base, ref string)
	SawRedirect(from, to string, namesFragment bool)
	// Finished is shown each record before it is written.
	Finished(*task.Task, *result.Record)
}

// A Need is how much of an answer is looked at.
type Need uint8

// The needs.
const (
	Everything Need = iota
	OnlyMarkup      // it is scanned for SawHTML, and leads nowhere
	OnlyStatus
)

// Collect is the goal of fetching each page that is in scope.
type Collect struct{ NoFollow bool }

// Needs implements [Goal].
func (Collect) Needs(*task.Task, *task.Answer) Need { return Everything }

// TakesLinks implements [Goal].
func (c Collect) TakesLinks(*task.Task, weburl.Base, []htmlscan.Link) bool { return !c.NoFollow }

// Follows implements [Goal].
func (Collect) Follows(kind htmlscan.Kind) bool { return !isAsset(kind) && kind != htmlscan.Related }

func (Collect) SawHTML(weburl.Base, *htmlscan.Page)              {} //nolint:revive // it keeps nothing
func (Collect) SawLinks(*task.Task, weburl.Base, *htmlscan.Page) {} //nolint:revive // it keeps nothing
func (Collect) SawLink(*task.Task, weburl.Base, string)          {} //nolint:revive // it keeps nothing
func (Collect) SawRedirect(string, string, bool)                 {} //nolint:revive // it keeps nothing
func (Collect) Finished(*task.Task, *result.Record)              {} //nolint:revive // it keeps nothing
