package outcome

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func header(name, value string) http.Header {
	h := http.Header{}
	h.Set(name, value)
	return h
}

func TestClassify(t *testing.T) {
	after := func(status int, value string) Answer {
		return Answer{Status: status, Header: header("Retry-After", value)}
	}
	for want, answers := range map[Kind][]Answer{
		Served: {{Status: 200}, {Status: 304}, after(202, "30"), after(301, "0")},
		Own:    {{Status: 404}, {Status: 401}, {Status: 501}, after(404, "5"), after(410, "5"), after(400, "0")},
		Failed: {{Status: 500}, {Status: 408}, after(500, "0")},
		Unreachable: {
			{Status: 502}, {Status: 504}, {Status: 520}, {Status: 521}, {Status: 523}, {Status: 524}, after(502, "0"),
			{Err: context.DeadlineExceeded}, {Err: &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}},
			{Err: &net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}}, {Err: &net.DNSError{Err: "no such host"}},
		},
		Refused: {
			{Status: 429}, {Status: 430}, {Status: 529}, after(429, "0"), after(503, "0"), after(403, "10"), after(500, "0.5"),
			{Status: 400, Header: header("retry-after-ms", "20")}, {Status: 200, Ordered: true},
			{Err: errors.New("stream error: stream ID 3; ENHANCE_YOUR_CALM; received from peer")},
		},
		Unavailable: {{Status: 503}},
		Forbidden:   {{Status: 403}, after(403, "0")},
		Dropped:     {{Err: fmt.Errorf("get: %w", io.EOF)}, {Err: ErrDropped}, {Err: &net.OpError{Op: "read", Err: syscall.ECONNRESET}}},
		Stalled:     {{Status: 500, Latency: 5 * time.Second}},
		Challenged:  {{Status: 429, Header: header("x-vercel-mitigated", "challenge"), Ordered: true}},
	} {
		for _, a := range answers {
			if got := Classify(a); got != want {
				t.Errorf("%+v is %v, want %v", a, got, want)
			}
		}
	}
}

func TestChallenges(t *testing.T) {
	page := func(markup string) Answer { return Answer{Status: 200, Body: []byte("<html><head>" + markup)} }
	const anubis = `<script id="anubis_challenge" type="application/json">{}</script>`
	const imperva = `<META NAME="robots" CONTENT="noindex,nofollow"><script src="/_Incapsula_Resource?SWJIYLWA=5074a7"></script>`
	prose := strings.Repeat("<p>The tide is high.", 300)
	for want, answers := range map[string][]Answer{
		"Cloudflare": {
			{Status: 200, Header: header("cf-mitigated", "challenge")},
			{Status: 403, Body: []byte("<script>window._cf_chl_opt={}</script>" + prose)},
		},
		"AWS WAF":    {{Status: 202, Header: header("x-amzn-waf-action", "challenge")}, {Status: 405, Header: header("x-amzn-waf-action", "CAPTCHA")}},
		"Vercel":     {{Status: 403, Header: header("x-vercel-mitigated", "deny")}},
		"SiteGround": {{Status: 202, Header: header("sg-captcha", "challenge")}, page(`<meta http-equiv="refresh" content="0;/.well-known/sgcaptcha/?r=%2F">`)},
		"LinkedIn":   {{Status: 999}},
		"Anubis":     {page(`<!-- a > b --><script>if (a<b) go()</script>` + anubis)},
		"DataDome":   {page(`<script src="https://ct.captcha-delivery.com/c.js"></script>`)},
		"DDoS-Guard": {page(`<script src="/.well-known/ddos-guard/js-challenge/index.js"></script>`)},
		"Fastly":     {page(`<link href="/_fs-ch-1T1w/assets/styles.css" rel="stylesheet">`)},
		"Imperva":    {page(`<iframe id="main-iframe" src="/_Incapsula_Resource?SWUDNSAI=31"></iframe>`), page(imperva + "<body>\n</body></html>")},
		"Akamai": {
			page(`<body><div id="sec-if-cpt-container" role="main">`), page(`<iframe id="sec-cpt-if" provider="crypto">`),
			page(`<meta http-equiv="refresh" content="5; URL='/a?b=1&bm-verify=AAQ'" />`),
		},
		"Sucuri": {page(`<script>var s={},sucuri_cloudproxy_js='';</script>`)},
		"": {
			page(`<title>Just a moment...</title><code>cf-mitigated: challenge</code>`),
			page(`<pre>&lt;script id="anubis_challenge"&gt;</pre>`),
			page("<!--" + anubis + "-->"),
			page("<textarea>" + anubis + "</textarea>"),
			page(`<script>data = "It sets window._cf_chl_opt"</script>` + prose),
			page(`<script src="/_Incapsula_Resource?SWJIYLWA=1"></script><script src="/_fs-ch-1T1w/challenge.js"></script>`),
			page(`<a href="/.well-known/sgcaptcha/">`),
			page("<script"),
			page(imperva + "<body>Closed today</body>"),
			page(imperva + `<body><img src="/logo.png"></body>`),
			page(`<meta property="og:url" content="/a?bm-verify=AAQ">`),
			{Status: 200, Header: header("Content-Type", "text/plain"), Body: []byte(anubis)},
		},
	} {
		for _, a := range answers {
			if got := Vendor(a); got != want || (Classify(a) == Challenged) != (want != "") {
				t.Errorf("%d %v %.80s: vendor %q, want %q", a.Status, a.Header, a.Body, got, want)
			}
		}
	}
}
