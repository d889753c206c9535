package render

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/css"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
)

var (
	//go:embed clock.js
	clockJS string
	//go:embed cookies.js
	cookiesJS string
	//go:embed copy.js
	copyJS string
	//go:embed merge.js
	mergeJS string
	//go:embed page.js
	pageJS string

	// pageScript runs in each document before the page's own scripts. Its files share one scope.
	pageScript = "(() => {'use strict';\n" + clockJS + cookiesJS + copyJS + mergeJS + pageJS + "})()"
)

var errCrashed = errors.New("its tab crashed, or used too much memory")

// A tab shows one page after another.
type tab struct {
	ctx      context.Context
	close    context.CancelCauseFunc
	session  *chromedp.Target
	traffic  atomic.Pointer[traffic] // of the open page, if there is one
	pages    int
	language string // of Accept-Language, if it is not the browser's own
}

func openTab(caller, browser context.Context) (*tab, error) {
	t := new(tab)
	ctx, release := context.WithCancel(browser)
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithRuntimeDisabled(), chromedp.WithListener(t.handle)) // it ends with its parent
	t.ctx, t.close = context.WithCancelCause(ctx)
	defer time.AfterFunc(startLimit, release).Stop()
	defer context.AfterFunc(caller, release)()
	_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: pageScript})
	if err == nil {
		t.session = chromedp.FromContext(ctx).Target
		err = errors.Join(
			// chromedp asks for all these events, which cost more than a small page does.
			send(ctx, t, css.Disable, cdp.Empty{}), send(ctx, t, dom.Disable, cdp.Empty{}),
			send(ctx, t, log.Disable, cdp.Empty{}),
			send(ctx, t, page.SetLifecycleEventsEnabled, page.SetLifecycleEventsEnabledParams{}),
			send(ctx, t, target.SetDiscoverTargets, target.SetDiscoverTargetsParams{}),
			send(ctx, t, network.Enable, network.EnableParams{MaxTotalBufferSize: new(int64(1)), MaxResourceBufferSize: new(int64(1))}),
			send(ctx, t, target.SetAutoAttach, target.SetAutoAttachParams{}), send(ctx, t, target.SetAutoAttach, pauseWorkers),
			send(ctx, t, fetch.Enable, fetch.EnableParams{}),
		)
	}
	if err != nil {
		release()
		return nil, fmt.Errorf("cannot open a tab: %w", err)
	}
	// chromedp stops reading a released tab's events, and 1,024 unread ones block every other tab.
	context.AfterFunc(t.ctx, func() {
		defer release()
		_, _ = chromedp.CallBrowser(ctx, target.DetachFromTarget, target.DetachFromTargetParams{SessionID: t.session.SessionID}) // it may be gone
	})
	return t, nil
}

// send runs a command whose result is of no interest.
func send[P, R any](ctx context.Context, t *tab, command cdp.Command[P, R], params P) error {
	return t.session.Call(ctx, command.Method, params, nil)
}

// handle gets the tab's events in order, and must not wait. A reply that fails
// has lost its tab or its request, and is no longer needed.
func (t *tab) handle(event any) {
	traffic := t.traffic.Load()
	switch event := event.(type) {
	case *fetch.EventRequestPaused:
		if traffic != nil {
			traffic.admit(event)
		}
	case *network.EventRequestWillBeSent:
		if traffic != nil {
			traffic.began(event)
		}
	case *network.EventLoadingFinished:
		if traffic != nil {
			traffic.arrived(event.RequestID)
		}
	case *network.EventLoadingFailed:
		if traffic != nil {
			traffic.arrived(event.RequestID)
		}
	case *page.EventFrameAttached:
		if traffic != nil {
			traffic.attached(event)
		}
	case *target.EventAttachedToTarget:
		go prepareWorker(t.worker(event.SessionID))
	case *target.EventReceivedMessageFromTarget:
		go hearWorker(t.worker(event.SessionID), event.Message)
	case *page.EventJavascriptDialogOpening:
		leave := page.HandleJavaScriptDialogParams{Accept: event.Type == page.DialogTypeBeforeunload}
		go func() { _ = send(t.ctx, t, page.HandleJavaScriptDialog, leave) }()
	case *inspector.EventTargetCrashed:
		t.close(errCrashed)
	}
}

// reply answers a request or, given nil, aborts it. An aborted navigation leaves the page in place.
func (t *tab) reply(id fetch.RequestID, r *response) {
	if r != nil {
		params := fetch.FulfillRequestParams{RequestID: id, ResponseCode: int64(r.status), ResponsePhrase: cmp.Or(r.reason, " "), Body: r.body}
		for name, values := range r.header {
			for _, value := range values {
				params.BinaryResponseHeaders = fmt.Appendf(params.BinaryResponseHeaders, "%s: %s\x00", name, value)
			}
		}
		if send(t.ctx, t, fetch.FulfillRequest, params) == nil {
			return
		}
	}
	_ = send(t.ctx, t, fetch.FailRequest, fetch.FailRequestParams{RequestID: id, ErrorReason: network.ErrorReasonAborted})
}

// weights matches all of an Accept-Language but its languages and commas.
var weights = regexp.MustCompile(`;[^,]*|,\s*\*[^,]*|\s`)

// speak makes navigator.languages, and the formats of dates and numbers, those of an Accept-Language.
func (t *tab) speak(ctx context.Context, accepted string) error {
	if accepted == t.language {
		return nil
	}
	t.language = accepted
	languages := weights.ReplaceAllString(accepted, "")
	first, _, _ := strings.Cut(languages, ",")
	_ = send(ctx, t, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: first}) // it may be unknown
	return send(ctx, t, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{AcceptLanguage: languages})
}

func (t *tab) mainFrame() cdp.FrameID { return cdp.FrameID(t.session.TargetID) }

// load returns once the tab has begun a new document at u.
func (t *tab) load(ctx context.Context, u string) error {
	began, err := cdp.Call(ctx, t.session, page.Navigate, page.NavigateParams{URL: u})
	if err == nil && began.ErrorText != "" {
		return fmt.Errorf("the browser would not open it: %s", began.ErrorText)
	}
	return err
}

// vacate ends the tab's page. A request does not say which page made it, so
// those that a page makes as it goes would pass for the next one's.
func (t *tab) vacate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leastHangLimit)
	defer cancel()
	// The window's name outlives a page. The call also waits for the page's last script.
	return errors.Join(t.load(ctx, "about:blank"), t.call(ctx, nil, "(() => { name = '' })"))
}

// call runs a function in the page, waits for its promise, and decodes what it gives into result.
func (t *tab) call(ctx context.Context, result any, function string, args ...any) error {
	list, _ := json.Marshal(append([]any{}, args...)) // they are strings, numbers and booleans
	reply, err := cdp.Call(ctx, t.session, runtime.Evaluate, runtime.EvaluateParams{
		Expression: fmt.Sprintf("%s(%s)", function, list[1:len(list)-1]), AwaitPromise: new(true), ReturnByValue: new(true),
	})
	switch {
	case err != nil:
		return err
	case reply.ExceptionDetails != nil:
		return fmt.Errorf("cannot read the page: %w", &chromedp.ExceptionError{ExceptionDetails: reply.ExceptionDetails})
	case result == nil:
		return nil
	}
	return json.Unmarshal(reply.Result.Value, result)
}
