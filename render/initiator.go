package render

import (
	"cmp"
	"net/http"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// opaque is the origin of a document that has none, or whose origin is in doubt.
const opaque = "null"

// initiators tells the origin of the document behind each request of one page.
//
// The browser says only which frame has asked, and reports a frame's navigation
// too late to rely on. So once another origin has a frame, a frame's request
// must show where it is from, by headers that no script can forge.
type initiators struct {
	page    string
	main    cdp.FrameID
	frames  map[cdp.FrameID]string // the origin of the documents that each has asked for
	parents map[cdp.FrameID]cdp.FrameID
	foreign bool // one was not the page's
	hops    map[fetch.RequestID]hop
}

// A hop is a request that may be redirected.
type hop struct{ initiator, target string }

func (in *initiators) of(event *fetch.EventRequestPaused, req *http.Request) string {
	target, navigates := weburl.Origin(req.URL.String()), event.ResourceType == network.ResourceTypeDocument
	claimed := req.Header.Get("Origin")
	if referer, err := weburl.Parse(req.Referer()); claimed == "" && err == nil {
		claimed = weburl.Origin(referer)
	}
	origin, framed := in.page, in.frames[event.FrameID]
	switch last, redirected := in.hops[event.RedirectedRequestID]; {
	case redirected && last.target != last.initiator && last.target != target: // a third party has chosen the URL
		origin = opaque
	case redirected:
		origin = last.initiator
	case event.FrameID == in.main, !in.foreign && claimed != opaque:
	case claimed == "", !navigates && framed != "" && framed != claimed: // a style sheet's images have its URL as their Referer
		origin = opaque
	default:
		origin = claimed
	}
	if navigates {
		in.foreign = in.foreign || target != in.page
		if in.frames[event.FrameID] = target; cmp.Or(framed, target) != target {
			in.frames[event.FrameID] = opaque // its old document lives until the new one comes
		}
	}
	in.hops[event.RequestID] = hop{origin, target}
	return origin
}

// thirdParty reports whether a request is to another domain than the page's, or from within a frame of one.
func (in *initiators) thirdParty(event *fetch.EventRequestPaused, req *http.Request) bool {
	other := func(origin string) bool {
		return origin == opaque || weburl.Scheme(origin) != weburl.Scheme(in.page) && weburl.Scheme(origin) == "http" ||
			weburl.DomainOf(origin+"/") != weburl.DomainOf(in.page+"/")
	}
	frame := event.FrameID
	if event.ResourceType == network.ResourceTypeDocument {
		frame = in.parents[frame]
	}
	for ; in.foreign && frame != in.main; frame = in.parents[frame] {
		if frame == "" || in.frames[frame] != "" && other(in.frames[frame]) {
			return true
		}
	}
	return other(weburl.Origin(req.URL.String()))
}
