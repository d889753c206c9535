package htmlscan

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/autothrottle/autothrottle/internal/web/robots"
)

func urls(p *Page) string {
	var all []string
	for _, link := range p.Links {
		all = append(all, string(link.URL))
	}
	return strings.Join(all, " ")
}

var linkCases = map[string]string{
	`<a href=1><A HREF='2'><area href = "3"><a/href=4/><a name=x><abbr href=no>`:       "1 2 3 4/",
	`<frame src=1><iframe src=2><a href=no></iframe><iframe src=" ">`:                  "1 2",
	`<a href=1 href=no><a title=">" href=2><a href="no`:                                "1 2",
	`<p title="<a href=no>"><p title='>"<a href=no>'><p <a href=no><a href=1>`:         "1",
	`<p x = "> <a href=no>"></p x="><a href=no>"><p x="y="><a href=1>`:                 "1",
	`<!-- <a href=no> --><!--><a href=1><!-- > --!><a href=2><!--!><a href=no>`:        "1 2",
	`<?php <a href=no><a href=1><![CDATA[><a href=2>]]></ <a href=no>`:                 "1 2",
	`<script>"<a href=no>"</scripts></SCRIPT ><a href=1>`:                              "1",
	`<script><!--<script></script><a href=no>--></script><a href=1>`:                   "1",
	`<script><!-- a<1 <script></script><a href=no></script><a href=1>`:                 "1",
	`<script><!--</script><a href=1><script/><a href=no>`:                              "1",
	`<style><a href=no></style><textarea><a href=no></textarea><plaintext><a href=n>`:  "",
	`<noscript><a href=1></noscript><noframes><a href=no></noframes>`:                  "1",
	`<template><template></template><a href=no></template><a href=1>`:                  "1",
	`<template shadowrootmode=open><a href=1></template><a href=2>`:                    "1 2",
	`<svg><style/><a xlink:href=1><![CDATA[><a href=no>]]></svg><a xlink:href=no>`:     "1",
	`<svg><foreignObject><iframe src=1></iframe></foreignObject><iframe src=no>`:       "1",
	`<svg><path><div><script><a href=no></script><svg/><frame src=1>`:                  "1",
	`<a href="?a&amp;b&copy=1&notes&#47;&#x2f&eacute;&copy&copyx;&x;&fjlig;">`:         "?a&b&copy=1&notes//é©&copyx;&x;fj",
	`<meta content="0;URL='1'" http-equiv=Refresh><meta http-equiv=refresh content=5>`: "1",
	`<img src=no><link rel=stylesheet href=no><script src=no></script>`:                "",
}

func TestLinks(t *testing.T) {
	var s Scanner
	for markup, want := range linkCases {
		// Shifting the markup moves it across the blocks that are searched at once.
		for shift := range 70 {
			body := strings.Repeat(" ", shift) + markup + strings.Repeat(" ", shift)
			if got := urls(s.Scan([]byte(body), "text/html")); got != want {
				t.Errorf("%q\n got %q\nwant %q", body, got, want)
				break
			}
		}
	}
}

const richPage = `<base target=x><a href=a rel="external NOFOLLOW"><base href=/first/><base href=/second/>
<meta name=otherbot content=noindex><meta name=TideBot content=nofollow><meta http-equiv=refresh content="1,r">
<link rel="shortcut icon" href=i><link rel=preconnect href=no><img src=p srcset="q,r 1x,s, t 2x"><script src=j></script>
<video poster=v><source src=w></video><object data=o></object><frame src=f>`

func TestKindsBaseAndDirectives(t *testing.T) {
	s := Scanner{Agent: "tidebot", Resources: true}
	p := s.Scan([]byte(richPage), "")
	var got string
	for _, link := range p.Links {
		got += fmt.Sprintf("%c:%s ", "AFMR"[link.Kind], link.URL)
	}
	if want := "A:a M:r R:i R:p R:q,r R:s R:t R:j R:v R:w R:o F:f "; got != want {
		t.Errorf("links %q, want %q", got, want)
	}
	if !p.Links[0].NoFollow || p.Links[1].NoFollow || string(p.Base) != "/first/" || p.Robots != (robots.Directives{NoFollow: true}) {
		t.Errorf("first link %+v, base %q, robots %+v", p.Links[0], p.Base, p.Robots)
	}
	if p = s.Scan(nil, ""); len(p.Links) != 0 || p.Base != nil || p.Robots.NoFollow {
		t.Errorf("the next page inherits %+v", p)
	}
}

func TestOnwardLinks(t *testing.T) {
	const markup = `<li><LINK rel=next href=1><link rel=prev href=no><link rel="next nofollow" href=no><link rel=alternate hreflang=de href=//a/2>
		<link rel=alternate href=no><link rel=alternate hreflang=de type=application/rss+xml href=no>`
	for shift := range 70 {
		if p := new(Scanner).Scan([]byte(strings.Repeat(" ", shift)+markup), ""); urls(p) != "1 //a/2" || p.Links[0].Kind != Onward {
			t.Fatalf("got %+v", p.Links)
		}
	}
}

func TestResources(t *testing.T) {
	s := Scanner{Resources: true}
	for markup, want := range map[string]string{
		`<style>@import "1"; a{b:url(2)}</style><p style="b:url(&quot;3&quot;)"><textarea>url(no)</textarea>`:                                         "1 2 3",
		`<link rel=preload href=1 imagesrcset="2 2x"><link rel=modulepreload href=3><link rel=help href=4><link rel=pingback href=no>`:                "1 2 3 4",
		`<svg><use href="#no"/><use xlink:href="1#a"/><image href=2 /></svg><input type=image src=3>`:                                                 "1#a 2 3",
		`<BODY background=1><x-card background=no><img data-src=2 data-srcset="3 1x">`:                                                                "1 2 3",
		`<meta property=og:image content=1><meta name=twitter:image content=2><meta property=og:image:width content=no>`:                              "1 2",
		`<script type=module>import "./1"</script><script>import "./no"</script><script type=importmap>{"imports": {"a": "2", "b/": "no/"}}</script>`: "./1 2",
		`<template><style>a{b:url(no)}</style><p style="b:url(no)"></template>`:                                                                       "",
	} {
		if got := urls(s.Scan([]byte(markup), "")); got != want {
			t.Errorf("%s\n got %q\nwant %q", markup, got, want)
		}
	}
	if p := s.ScanCSS([]byte("\ufeff@import 'a';")); urls(p) != "a" || p.Links[0].At != len("@import ") {
		t.Errorf("a style sheet gave %+v", p.Links)
	}
}

func TestTargetsCanonicalAndActs(t *testing.T) {
	body := []byte(`<link rel=Canonical href="/c?a&amp;b"><link rel=canonical href=no><h2 ID=a&amp;b><a name=c id=d><input name=no>
		<svg><g id=e></svg><template id=f><p id=no></template><!-- <p id=no> -->
		<a href=1 data-method=delete><a href=2 data-turbo-method=post><a href=3 data-confirm=Sure?><a href=3 data-method=GET><a href=4>`)
	p := (&Scanner{Targets: true}).Scan(body, "")
	if got := fmt.Sprintf("%s", p.Targets); got != "[a&b d c e f]" || p.Canonical != nil {
		t.Errorf("targets %s, canonical %q", got, p.Canonical)
	}
	p = (&Scanner{Canonical: true}).Scan(body, "")
	if string(p.Canonical) != "/c?a&b" || len(p.Targets) > 0 {
		t.Errorf("canonical %q, targets %s", p.Canonical, p.Targets)
	}
	for i, link := range p.Links {
		if link.Acts != (i < 3) {
			t.Errorf("link %s: Acts is %v", link.URL, link.Acts)
		}
	}
}

func TestLinkText(t *testing.T) {
	for markup, want := range map[string]string{
		"<a href=x>\n Log <b title='>'>out</b><!-- no --> &amp;<br>1 < 2</A>no": "Log out & 1 < 2",
		`<a href=x> <img alt=Logo src=y> </a>`:                                  "Logo",
		`<a href=x aria-label=Home><svg></svg></a>`:                             "Home",
		`<a href=x>open<a href=y title=no>no`:                                   "open",
		`<img src=x alt="A map">no`:                                             "A map",
		`<style>a{b:url(x)}</style>`:                                            "",
		"<a href=x>" + strings.Repeat("潮", MaxLinkText):                         strings.Repeat("潮", MaxLinkText/3),
	} {
		p := (&Scanner{Resources: true}).Scan([]byte(markup), "")
		if got := p.LinkText(p.Links[0]); got != want {
			t.Errorf("%s: got %q, want %q", markup, got, want)
		}
	}
}

func TestLinkLimit(t *testing.T) {
	s := Scanner{MaxLinks: 2}
	for _, n := range []int{3, 2} {
		p := s.Scan([]byte(strings.Repeat("<a href=x>", n)+"<title>t</title>"), "")
		if len(p.Links) != 2 || p.TooManyLinks != (n > 2) || p.Title != "t" {
			t.Errorf("with %d links: %+v", n, p)
		}
	}
}

func TestTitleAndEncoding(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String("<title>潮</title>")
	if err != nil {
		t.Fatal(err)
	}
	far := "<!--" + strings.Repeat(" ", prescanLength) + "-->"
	for _, c := range []struct {
		contentType, body, want string
		legacy                  bool
	}{
		{"", "", "", false},
		{"", "<title>\n a &amp;\t<b>&nbsp; </title><title>second</title>", "a & <b>\u00a0", false},
		{"", "<svg><title>icon</title></svg><title>page", "page", false},
		{"", "<title>" + strings.Repeat("潮", MaxTitle), strings.Repeat("潮", MaxTitle/3), false},
		{"application/xhtml+xml", "<script/><title>x</title>", "x", false},
		{"text/html; charset=utf-8", "<title>\xff\x00</title>", "\ufffd\ufffd", false},
		{"text/html; charset=ISO-8859-1", "<meta charset=utf-8><title>\x80\xe9</title>", "€é", true},
		{"text/html; charset=ISO-8859-1", "\ufeff<title>é</title>", "é", false},
		{"text/html; charset=nonsense", "<meta charset=gb2312><title>\xb3\xb1</title>", "潮", true},
		{"text/html", "<meta http-equiv=Content-Type content='text/html; charset=UTF-8'><title>é\xe9</title>", "é\ufffd", false},
		{"text/html", "<meta charset=gbk><meta charset=utf-8><title>\xb3\xb1</title>", "潮", true},
		{"text/html", "<!-- <meta charset=utf-8> --><title>\xe9</title>", "é", true},
		{"text/html", "<meta content='text/html; charset=utf-8'><title>\xe9</title>", "é", true},
		{"text/html", utf16 + "<meta charset=utf-8>", "潮", false},
		{"text/html", utf16, "潮", false},
		{"text/html", far + "<title>é</title>", "é", false},
		{"text/html", far + "<title>\xe9</title>", "é", true},
		{"text/html", far + "<title>\xb3\xb1</title><meta charset=gbk>", "潮", true},
	} {
		p := new(Scanner).Scan([]byte(c.body), c.contentType)
		if p.Title != c.want || (p.Encoding != nil) != c.legacy || strings.HasPrefix(string(p.Text), "\ufeff") {
			t.Errorf("%q as %q: title %q in %v, want %q", c.body, c.contentType, p.Title, p.Encoding, c.want)
		}
	}
}

func TestParseRefresh(t *testing.T) {
	for value, want := range map[string]string{
		"0;url=/a": "/a", " 1.5 , URL = '/a b' c": "/a b", `0 "/a`: "/a", "0; /a;b": "/a;b", "0;urls": "urls",
		"5": "", "5;": "", "url=/a": "", "-1;url=/a": "", "5s;url=/a": "", "": "",
	} {
		if got, ok := ParseRefresh(value); got != want || ok != (want != "") {
			t.Errorf("ParseRefresh(%q) = %q, %v; want %q", value, got, ok, want)
		}
	}
}
