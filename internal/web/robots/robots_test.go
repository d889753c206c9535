package robots

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const agent = "tidebot"

var files = []struct{ name, body, allowed, forbidden string }{
	{"empty", "", "/ /a", ""},
	{"empty rule", "User-agent: *\nDisallow:", "/a", ""},
	{"rule outside a group", "Disallow: /\nUser-agent: *\nDisallow: /b", "/a", "/b"},
	{"robots.txt itself", "User-agent: *\nDisallow: /", "/robots.txt", "/ /robots.txt.bak"},
	{"byte order mark and CR", "\ufeffUser-agent: *\rDisallow: /a\r\nDisallow: /b", "/c", "/a /b"},
	{"UTF-16", "\xff\xfe" + strings.Join(strings.Split("User-agent: *\nDisallow: /a\n", ""), "\x00") + "\x00", "/b", "/a"},
	{"case, spaces, comments", " USER-AGENT\t: * # all\ndisallow :/A#b", "/a", "/A"},
	{"no colon", "User-agent *\nDisallow /a", "/b", "/a"},
	{"own group wins", "User-agent: *\nDisallow: /a\nUser-agent: TideBot/2.0\nDisallow: /b", "/a", "/b"},
	{"own empty group wins", "User-agent: *\nDisallow: /\nUser-agent: tidebot", "/a", ""},
	{"similar names", "User-agent: tide\nUser-agent: tidebot-news\nDisallow: /", "/a", ""},
	{"groups merge", "User-agent: tidebot\nDisallow: /a\nUser-agent: x\nDisallow: /b\nUser-agent: tidebot\nDisallow: /c", "/b", "/a /c"},
	{"other lines end no group", "User-agent: tidebot\n\nSitemap: /s\nCrawl-delay: 1\nUser-agent: x\nDisallow: /a", "/b", "/a"},
	{"longest wins, then allow", "User-agent: *\nDisallow: /a\nAllow: /a/b\nDisallow: /a/b/c\nDisallow: /t\nAllow: /t", "/a/b /t", "/a /a/b/c"},
	{"wildcards", "User-agent: *\nDisallow: /*.pdf$\nDisallow: /x*y*z\nDisallow: /$", "/a.pdf?b /xzy /a", "/ /a.pdf.pdf /x/y/z/"},
	{"literal star and dollar", "User-agent: *\nDisallow: /a%2A\nDisallow: /b%24\nDisallow: /c$d", "/ax /b /c", "/a* /a%2a /b$ /c$d"},
	{"spellings", "User-agent: *\nDisallow: /ü\nDisallow: /%7ea\nDisallow: /b c\nDisallow: /*'\nDisallow: /5%$", "/u", "/%C3%BC /~a /b%20c /?%27 /5%25"},
	{"escaped slash", "User-agent: *\nDisallow: /a%2fb\nDisallow: /c/d", "/a/b /c%2Fd", "/a%2Fb"},
	{"URL in a query", "User-agent: *\nDisallow: /?u=http://a\nDisallow: /*v=%2F", "/?u=b", "/?u=http%3A%2F%2Fa /?v=%2F"},
	{"many wildcards", "User-agent: *\nDisallow: /" + strings.Repeat("*a", 200) + "b", "/" + strings.Repeat("a", 2000), ""},
}

func TestAllowed(t *testing.T) {
	for _, c := range files {
		rules := Parse([]byte(c.body), agent)
		for want, targets := range map[bool]string{true: c.allowed, false: c.forbidden} {
			for target := range strings.FieldsSeq(targets) {
				if rules.Allowed(target) != want {
					t.Errorf("%s: Allowed(%q) = %v", c.name, target, !want)
				}
			}
		}
	}
}

func TestNilRules(t *testing.T) {
	var none *Rules
	if !none.Allowed("/a") || none.CrawlDelay() != 0 || none.Sitemaps() != nil {
		t.Error("nil rules ask for something")
	}
}

func TestSizeLimitDropsTheCutLine(t *testing.T) {
	head, tail := "User-agent: *\n#", "\nDisallow: /\nAllow: /p"
	body := head + strings.Repeat("x", MaxSize-len(head)-len(tail)) + tail + "ublic\nAllow: /z\n"
	if rules := Parse([]byte(body), agent); rules.Allowed("/private") || rules.Allowed("/z") {
		t.Error("a rule past the limit counts, or one before it does not")
	}
}

func TestCrawlDelay(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"2": 2 * time.Second, "0.5": time.Second / 2, ".25": time.Second / 4, "1,5": 1500 * time.Millisecond,
		"10 seconds": 10 * time.Second, "1e999": MaxCrawlDelay, "99999999999999999999": MaxCrawlDelay,
		"-1": 0, "NaN": 0, "soon": 0, "": 0,
		"1\nCrawl-delay: 3\nCrawl-delay: 2":       3 * time.Second,
		"1\nUser-agent: slow\nCrawl-delay: 99":    time.Second,
		"99\nUser-agent: tidebot\nCrawl-delay: 1": time.Second,
	} {
		if got := Parse([]byte("User-agent: *\nCrawl-delay: "+value), agent).CrawlDelay(); got != want {
			t.Errorf("Crawl-delay: %q gives %v, want %v", value, got, want)
		}
	}
}

func TestSitemapsBelongToNoGroup(t *testing.T) {
	got := Parse([]byte("Sitemap: http://h.test/a.xml\nUser-agent: x\nsitemap:/b.xml # b\nSitemap:"), agent).Sitemaps()
	if want := []string{"http://h.test/a.xml", "/b.xml"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDirectives(t *testing.T) {
	both := Directives{NoIndex: true, NoFollow: true}
	for header, want := range map[string]Directives{
		"all":                             {},
		"NONE":                            both,
		"noindex nofollow":                both,
		"max-image-preview: none":         {},
		"max-snippet: 5, nofollow":        {NoFollow: true},
		"otherbot: noindex, nofollow":     {},
		"otherbot: none\nnoindex":         {NoIndex: true},
		"x: noindex, TideBot: nofollow":   {NoFollow: true},
		"tidebot: max-image-preview:none": {},
		"unavailable_after: Friday, 25-Jun-27 15:00:00 GMT, nofollow": {NoFollow: true},
	} {
		if got := HeaderDirectives(strings.Split(header, "\n"), agent); got != want {
			t.Errorf("%q gives %+v, want %+v", header, got, want)
		}
	}
	for name, want := range map[string]Directives{"ROBOTS": both, " tidebot": both, "otherbot": {}, "": {}} {
		if got := MetaDirectives([]byte(name), []byte("NoIndex,nofollow"), agent); got != want {
			t.Errorf("meta %q gives %+v, want %+v", name, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range files {
		f.Add(c.body, "/a")
	}
	f.Fuzz(func(t *testing.T, body, target string) {
		HeaderDirectives([]string{body}, agent)
		rules := Parse([]byte(body), agent)
		if d := rules.CrawlDelay(); d < 0 || d > MaxCrawlDelay {
			t.Errorf("delay %v", d)
		}
		if rules.Allowed(target) != Parse([]byte(body), strings.ToUpper(agent)).Allowed(target) {
			t.Error("the case of the agent matters")
		}
	})
}

func FuzzMatches(f *testing.F) {
	f.Add("/a*b$", "/abab")
	f.Add("/a*a$", "/a")
	f.Add("**a*", "/ba")
	printable := regexp.MustCompile(`^[ -~]{0,200}$`)
	f.Fuzz(func(t *testing.T, pattern, target string) {
		if !printable.MatchString(pattern + target) {
			t.Skip()
		}
		body, anchored := strings.CutSuffix(pattern, "$")
		expr := "^" + strings.ReplaceAll(regexp.QuoteMeta(body), `\*`, ".*")
		if anchored {
			expr += "$"
		}
		if want := regexp.MustCompile(expr).MatchString(target); matches(pattern, target) != want {
			t.Errorf("matches = %v, unlike %s", !want, expr)
		}
	})
}

func TestRulesAreRankedByEncodedLength(t *testing.T) {
	for _, rule := range []string{"/é", "/%C3%A9"} {
		if Parse([]byte("User-agent: *\nAllow: /*.html\nDisallow: "+rule+"x"), "a").Allowed("/%C3%A9x.html") {
			t.Errorf("%s loses to a shorter rule", rule)
		}
	}
}

func TestAliasesOnlyForbid(t *testing.T) {
	const file = "User-agent: *\nDisallow: /a\n\nUser-agent: TideBot\nAllow: /a\nDisallow: /b\nCrawl-delay: 2\n\nUser-agent: Mozilla/5.0 (BadBot)\nDisallow: /"
	for _, userAgent := range []string{"tidebot", "TideBot/1.0 (+https://a.test/)", "Mozilla/5.0 (compatible; TideBot; +https://a.test/)", "Mozilla/5.0 Safari/537 TideBot/2"} {
		r := Parse([]byte(file), "autothrottle", Aliases(userAgent)...)
		if r.Allowed("/a") || r.Allowed("/b") || !r.Allowed("/c") || r.CrawlDelay() != 2*time.Second {
			t.Errorf("%s: /a %t, /b %t, /c %t, delay %v", userAgent, r.Allowed("/a"), r.Allowed("/b"), r.Allowed("/c"), r.CrawlDelay())
		}
	}
}
