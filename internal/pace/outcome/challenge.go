package outcome

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
)

// MarkupSize is the most of a body that is searched. A challenge is a small
// page, so a larger one with a good status is not searched at all.
const MarkupSize = 32 << 10

// A mark tells one vendor's challenge, or its page of denial, from the site's
// own pages. It is a status, or a header with one of some values, or text
// inside the start tag of some element. Words on the page never count, and
// neither do the scripts that a vendor adds to every page that it lets through.
type mark struct {
	vendor    string
	status    int
	header    string // in canonical form
	values    []string
	tag, text string
	inScript  bool // the text is in the script itself, which counts only on a tiny page or an error
	refresh   bool // the tag must be a refresh: a real page may name its own URL, token and all
	alone     bool // the page must hold no text and no other script, as real pages carry this one too
}

// Where a vendor documents no mark, the source is a public program that looks for it, or pages as they were captured.
var marks = [...]mark{
	// developers.cloudflare.com/cloudflare-challenges/challenge-types/challenge-pages/detect-response
	{vendor: "Cloudflare", header: "Cf-Mitigated", values: []string{"challenge"}},
	// The AWS WAF Developer Guide, on the CAPTCHA and Challenge actions: a 405 and a 202.
	{vendor: "AWS WAF", header: "X-Amzn-Waf-Action", values: []string{"challenge", "captcha"}},
	// Captured from Vercel's Security Checkpoint: a 429 or a 403.
	{vendor: "Vercel", header: "X-Vercel-Mitigated", values: []string{"challenge", "deny"}},
	// Captured from SiteGround: a 202 whose page refreshes to the CAPTCHA.
	{vendor: "SiteGround", header: "Sg-Captcha", values: []string{"challenge"}},
	{vendor: "SiteGround", tag: "meta", text: "/.well-known/sgcaptcha/"},
	// Captured from LinkedIn, which answers so to whatever is not a browser.
	{vendor: "LinkedIn", status: 999},
	// github.com/TecharoHQ/anubis, web/index.templ: a 200, for a denial too.
	{vendor: "Anubis", tag: "script", text: `id="anubis_challenge"`},
	// Captured from Cloudflare. It serves where a proxy has dropped the header.
	{vendor: "Cloudflare", tag: "script", text: "_cf_chl_opt", inScript: true},
	// Captured from DataDome: c.js is its CAPTCHA and i.js its device check.
	{vendor: "DataDome", tag: "script", text: "//ct.captcha-delivery.com/"},
	// Captured from DDoS-Guard: a 403.
	{vendor: "DDoS-Guard", tag: "script", text: "/.well-known/ddos-guard/js-challenge/"},
	// Captured from Fastly's "Client Challenge": a 200.
	{vendor: "Fastly", tag: "link", text: `href="/_fs-ch-`},
	// Captured from Imperva: a 200 or a 403.
	{vendor: "Imperva", tag: "iframe", text: `src="/_Incapsula_Resource?`},
	{vendor: "Imperva", tag: "script", text: `src="/_Incapsula_Resource?`, alone: true},
	// Captured from Akamai Bot Manager: its behavioural, proof-of-work and interstitial challenges, mostly as a 200.
	{vendor: "Akamai", tag: "div", text: `id="sec-if-cpt-container"`},
	{vendor: "Akamai", tag: "iframe", text: `id="sec-cpt-if"`},
	{vendor: "Akamai", tag: "meta", text: "bm-verify=", refresh: true},
	// Captured from Sucuri's "You are being redirected...".
	{vendor: "Sucuri", tag: "script", text: "sucuri_cloudproxy_js=", inScript: true},
}

// Vendor names the maker of the challenge that a is, or returns "".
func Vendor(a Answer) string {
	for i := range marks {
		m := &marks[i]
		if m.status != 0 && m.status == a.Status {
			return m.vendor
		}
		if m.header == "" || len(a.Header) == 0 {
			continue
		}
		for _, got := range a.Header[m.header] {
			for _, value := range m.values {
				if strings.EqualFold(strings.TrimSpace(got), value) {
					return m.vendor
				}
			}
		}
	}
	failed := a.Status >= http.StatusMultipleChoices
	if len(a.Body) == 0 || len(a.Body) > MarkupSize && !failed || !isHTML(a.Header) {
		return ""
	}
	const tinyPage = 4 << 10
	return vendorOfMarkup(a.Body[:min(len(a.Body), MarkupSize)], failed || len(a.Body) < tinyPage)
}

func isHTML(h http.Header) bool {
	types := h["Content-Type"]
	return len(types) == 0 || strings.HasPrefix(types[0], "text/html") || strings.Contains(strings.ToLower(types[0]), "html")
}

// vendorOfMarkup walks the start tags, and steps over whatever may quote one.
func vendorOfMarkup(page []byte, readScripts bool) string {
	// A challenge that passes for a page has its mark among its few tags. Every page of a crawl comes here.
	const fewTags = 100
	whole := page
	for tags := 0; readScripts || tags < fewTags; tags++ {
		at := bytes.IndexByte(page, '<')
		if at < 0 {
			return ""
		}
		if page = page[at+1:]; len(page) == 0 || !initials[page[0]] {
			continue
		}
		name, end := element(page)
		if name == "" {
			continue
		}
		var tag, content []byte
		if name != "!--" {
			tag, page, _ = bytes.Cut(page, []byte(">"))
		}
		if end != "" {
			content, page, _ = bytes.Cut(page, []byte(end))
		}
		for i := range marks {
			switch m := &marks[i]; {
			case m.tag != name:
			case m.inScript:
				if readScripts && bytes.Contains(content, []byte(m.text)) {
					return m.vendor
				}
			case bytes.Contains(tag, []byte(m.text)) && (!m.refresh || bytes.Contains(tag, []byte("refresh"))) && (!m.alone || readScripts && isBlank(whole)):
				return m.vendor
			}
		}
	}
	return ""
}

// isBlank reports whether a page has one script, and nothing for a reader.
func isBlank(page []byte) bool {
	if bytes.Count(page, []byte("<script")) > 1 {
		return false
	}
	return len(bytes.TrimSpace(emptyMarkup.ReplaceAll(page, nil))) == 0
}

var emptyMarkup = regexp.MustCompile(`(?i)</?(?:!doctype|html|head|meta|title|script|body)\b[^>]*>`)

var elements = [...]struct{ name, end string }{
	{"script", "</script"}, {"textarea", "</textarea"}, {"!--", "-->"}, {"iframe", ""}, {"link", ""}, {"meta", ""}, {"div", ""},
}

// initials are the first bytes of those names, by which most tags are passed over.
var initials = func() (is [256]bool) {
	for _, e := range elements {
		is[e.name[0]] = true
	}
	return is
}()

// element returns the name that tag starts with, if it matters here, and what ends its raw text.
func element(tag []byte) (name, end string) {
	for i := range elements {
		if e := &elements[i]; len(tag) >= len(e.name) && tag[0] == e.name[0] && string(tag[:len(e.name)]) == e.name {
			return e.name, e.end
		}
	}
	return "", ""
}
