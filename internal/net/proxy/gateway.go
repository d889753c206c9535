package proxy

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/autothrottle/autothrottle"
)

// serveGateway sends a request to the same path below the upstream URL.
func (p *Proxy) serveGateway(w http.ResponseWriter, r *http.Request) {
	base, path := "http://"+r.Host, rawPath(r)
	if p.config.Password != "" {
		// An SDK takes a base URL, and its Authorization header is for the server.
		password, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
		if !p.admits(password) {
			answer(w, http.StatusForbidden, errors.New("this gateway needs its password as the first segment of the path"))
			return
		}
		base, path = base+"/"+password, strings.TrimPrefix(path, "/"+password)
	}
	upstream := p.config.Upstream
	p.forward(w, r, route{scheme: upstream.Scheme, address: upstream.Host, host: upstream.Host, path: p.upstreamPath() + path, gateway: base})
}

func (p *Proxy) upstreamPath() string {
	return strings.TrimSuffix(p.config.Upstream.EscapedPath(), "/")
}

// linkPart matches the target of a link (RFC 8288), or a quoted parameter, which may hold what looks like one.
var linkPart = regexp.MustCompile(`<[^>]*>|"(?:[^"\\]|\\.)*"`)

// pointBack makes an answer's links lead through the gateway.
func (x *passage) pointBack(resp *http.Response) {
	for i, location := range resp.Header["Location"] {
		resp.Header["Location"][i] = x.throughGateway(resp.Request.URL, location)
	}
	for i, links := range resp.Header["Link"] {
		resp.Header["Link"][i] = linkPart.ReplaceAllStringFunc(links, func(part string) string {
			if part[0] != '<' {
				return part
			}
			return "<" + x.throughGateway(resp.Request.URL, part[1:len(part)-1]) + ">"
		})
	}
}

// throughGateway returns the client's way to a reference. For what is not below
// the upstream URL, that is the direct one.
func (x *passage) throughGateway(from *url.URL, reference string) string {
	parsed, err := url.Parse(reference)
	if err != nil {
		return reference
	}
	target := from.ResolveReference(parsed)
	path, below := strings.CutPrefix(target.EscapedPath(), x.upstreamPath())
	switch {
	case below && (path == "" || path[0] == '/') && origin(target) == origin(from):
		rest := url.URL{RawQuery: target.RawQuery, Fragment: target.Fragment, RawFragment: target.RawFragment}
		return x.gateway + path + rest.String()
	case parsed.IsAbs():
		return reference
	}
	return target.String()
}

func origin(u *url.URL) [3]string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return [...]string{u.Scheme, autothrottle.HostKey(u), port}
}
