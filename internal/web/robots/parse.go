package robots

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxSize is how much of a robots.txt counts; RFC 9309 asks for at least
	// 500 KiB. Pass Parse one byte more, so that it can drop a line cut in two.
	MaxSize = 512 << 10

	// MaxCrawlDelay stands for any longer Crawl-delay, so that sums of times
	// cannot overflow.
	MaxCrawlDelay = 365 * 24 * time.Hour
)

// Parse returns the rules for the crawler whose product token is agent: those of
// the groups that name it or, if none does, those for "*". It skips lines that
// it cannot read. A group that names one of the aliases can forbid more, or ask
// for a longer delay, but allows nothing.
func Parse(body []byte, agent string, aliases ...string) *Rules {
	p := parser{agent: agent, aliases: aliases}
	for line := range strings.FieldsFuncSeq(decode(body), func(r rune) bool { return r == '\n' || r == '\r' }) {
		p.read(splitLine(line))
	}
	chosen := p.anyone
	if p.named.exists {
		chosen = p.named
	}
	rules := newRules(chosen.rules)
	rules.delay, rules.sitemaps = max(chosen.delay, p.aliased.delay), p.sitemaps
	if p.aliased.exists {
		rules.also = newRules(p.aliased.rules)
	}
	return rules
}

var (
	product = regexp.MustCompile(`(?i)^[\w-]+|[\s(;]([\w-]+)/\d|compatible;\s*([\w-]+)|[\s(;]([\w-]*(?:bot|crawler|spider))(?:[\s;)]|$)`)
	browser = regexp.MustCompile(`(?i)^(Mozilla|AppleWebKit|Gecko|Firefox|Chrome|Safari|Version|Mobile|Edg|MSIE)$`)
)

// Aliases returns the names in a User-Agent header that a robots.txt could
// address, such as ExampleBot in "Mozilla/5.0 (compatible; ExampleBot/1.2)".
func Aliases(userAgent string) (names []string) {
	for _, found := range product.FindAllStringSubmatch(userAgent, -1) {
		if name := cmp.Or(found[1], found[2], found[3], found[0]); !browser.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

func decode(body []byte) string {
	// Decoding replaces what it cannot read, and so does not fail.
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(body[:min(len(body), MaxSize)]))
	if len(body) > MaxSize {
		return text[:strings.LastIndexAny(text, "\r\n")+1]
	}
	return text
}

// splitLine returns a line's lower-case key and its value. A forgotten colon is
// forgiven, since the site's wish is plain.
func splitLine(line string) (key, value string) {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimSpace(line)
	key, value, ok := strings.Cut(line, ":")
	if !ok {
		words := strings.Fields(line)
		if len(words) != 2 {
			return "", ""
		}
		key, value = words[0], words[1]
	}
	return strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
}

// audience gathers the groups that address one name.
type audience struct {
	exists bool
	rules  []string
	delay  time.Duration

	// Whether the rule and Crawl-delay lines being read are addressed to it.
	takesRules, takesDelay bool
}

type parser struct {
	agent                  string
	aliases                []string
	named, anyone, aliased audience
	sitemaps               []string

	// What has been read since the last User-agent line. Only a rule ends a group
	// (RFC 9309 2.2.4), but a delay is meant for the names just above it.
	sawRule, sawDelay bool
}

func (p *parser) read(key, value string) {
	switch key {
	case "user-agent", "useragent", "user agent":
		p.address(&p.named, p.agent != "" && strings.EqualFold(productToken(value), p.agent))
		p.address(&p.anyone, value == "*" || strings.HasPrefix(value, "* "))
		p.address(&p.aliased, slices.ContainsFunc(p.aliases, func(name string) bool { return strings.EqualFold(productToken(value), name) }))
		p.sawRule, p.sawDelay = false, false
	case "allow":
		p.addRule(allow, value)
	case "disallow", "dissallow", "disalow":
		p.addRule(disallow, value)
	case "crawl-delay":
		p.sawDelay = true
		for _, a := range []*audience{&p.named, &p.anyone, &p.aliased} {
			if a.takesDelay {
				a.delay = max(a.delay, parseDelay(value))
			}
		}
	case "sitemap":
		if value != "" {
			p.sitemaps = append(p.sitemaps, strings.Clone(value))
		}
	}
}

func (p *parser) address(a *audience, named bool) {
	a.exists = a.exists || named
	a.takesRules = named || a.takesRules && !p.sawRule
	a.takesDelay = named || a.takesDelay && !p.sawRule && !p.sawDelay
}

func (p *parser) addRule(verdict, pattern string) {
	p.sawRule = true
	for _, a := range []*audience{&p.named, &p.anyone, &p.aliased} {
		if a.takesRules && pattern != "" {
			a.rules = append(a.rules, verdict+comparablePattern(pattern))
		}
	}
}

// productToken returns the name in a value such as "ExampleBot/1.2".
func productToken(value string) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return value[:len(value)-len(strings.TrimLeft(value, letters))]
}

var leadingNumber = regexp.MustCompile(`^\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?`)

// parseDelay reads seconds as in "2", "0.5", "0,5" or "10 seconds". Anything
// else, a negative number included, is no delay.
func parseDelay(value string) time.Duration {
	// ParseFloat gives 0 for no number and infinity for one out of range.
	seconds, _ := strconv.ParseFloat(strings.Replace(leadingNumber.FindString(value), ",", ".", 1), 64)
	return time.Duration(math.Round(min(seconds, MaxCrawlDelay.Seconds()) * float64(time.Second)))
}
