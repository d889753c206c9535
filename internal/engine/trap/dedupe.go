package trap

import (
	"context"
	"strconv"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// Dedupe makes a frontier take URLs that differ only in tracking parameters and
// session IDs for one, which spares the requests for them.
func Dedupe(f frontier.Frontier) frontier.Frontier { return plainFrontier{f} }

type plainFrontier struct{ frontier.Frontier }

func (f plainFrontier) Add(ctx context.Context, requests ...frontier.Request) error {
	for i, r := range requests {
		if r.Identity == "" {
			requests[i].Identity = Plain(r.URL)
		}
	}
	return f.Frontier.Add(ctx, requests...)
}

// Finish leaves a link its session ID, without which the site may not serve it.
func (f plainFrontier) Finish(done frontier.Request, links []frontier.Request) error {
	for i, r := range links {
		if r.Identity == "" && !r.Repeat {
			links[i].URL, links[i].Identity = Untracked(r.URL), Plain(r.URL)
		}
	}
	return f.Frontier.Finish(done, links)
}

// Claim lets a URL follow its redirect to another spelling of itself.
func (f plainFrontier) Claim(ctx context.Context, identity, owner string) (bool, error) {
	if identity = Plain(identity); identity == Plain(owner) {
		return true, nil
	}
	return f.Frontier.Claim(ctx, identity, owner)
}

// CopyClaim is the identity that the first page with one of the keys of [Likeness] claims in the frontier.
func CopyClaim(key uint64) string { return "copy " + strconv.FormatUint(key, 16) }
