package quota

import (
	"cmp"
	"strings"

	"github.com/autothrottle/autothrottle/internal/pace/ratelimit"
)

// routes foretell which of a host's separate quotas a request will count
// against, since only its answer says so.
type routes struct {
	named      bool // the host has named a resource
	hasDefault bool // the host has named GitHub's default resource
	// learned holds the kinds of path whose answers differed from what was likely.
	learned map[shape]string
}

// A shape is a kind of path, without the names in its middle. Only the section is set for all of a section.
type shape struct {
	section, leaf string
	depth         int
}

const maxShapes = 256

func shapeOf(route string) shape {
	section, _, _ := strings.Cut(route, "/")
	return shape{section, route[strings.LastIndexByte(route, '/')+1:], strings.Count(route, "/") + 1}
}

// Resource returns the separate quota that a path is expected to count against,
// or "" if the host has none. Without a path, it is the one that the last such request met.
func (l *Ledger) Resource(path string) string {
	r := &l.routes
	if !r.named {
		return ""
	}
	likely, route := ratelimit.LikelyResource(path)
	s := shapeOf(route)
	if resource, ok := r.learned[s]; ok {
		return resource
	}
	if path == "" {
		return ""
	}
	if likely == ratelimit.DefaultResource && !r.hasDefault {
		return r.learned[shape{section: s.section}]
	}
	return likely
}

// MainResource returns the separate quota that stands for the host's, if it has any: the
// one that requests without a path meet, or GitHub's default, or the first that was met.
func (l *Ledger) MainResource() string {
	main := l.Resource("")
	if main == "" && l.routes.hasDefault {
		return ratelimit.DefaultResource
	}
	for _, a := range l.stated {
		main = cmp.Or(main, a.Resource)
	}
	return main
}

func (r *routes) learn(path, resource string) {
	r.named, r.hasDefault = true, r.hasDefault || resource == ratelimit.DefaultResource
	likely, route := ratelimit.LikelyResource(path)
	if path != "" && likely == resource {
		delete(r.learned, shapeOf(route))
		return
	}
	if r.learned == nil || len(r.learned) >= maxShapes {
		r.learned = map[shape]string{}
	}
	s := shapeOf(route)
	r.learned[s], r.learned[shape{section: s.section}] = resource, resource
}
