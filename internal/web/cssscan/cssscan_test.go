package cssscan

import (
	"strings"
	"testing"
)

var cases = map[string]string{
	`a{background:url(1),URL( "2" ) , url( '3') ,url( 4 )}`:                              "1|2|3|4",
	`@import "1"; @IMPORT url(2) screen; @import'3' supports(x:url(no));a{b:"no"}`:       "1|2|3",
	`/* url(no) */ a{content:"url(no)";b:'\'url(no)';c:myurl(no);d:url(1)} /* url(no)`:   "1",
	`@namespace svg url(no); @supports (a:url(no)){a{b:url(1)}}`:                         "1",
	`@font-face{src:url(1?#iefix) format("no"),local("no"),url(2)}`:                      "1?#iefix|2",
	`a{b:image-set("1" 1x,url("2") 2x,"3" type("no"));c:-webkit-image-set('4' 1x) "no"}`: "1|2|3|4",
	`a{fill:url(#no);b:url();c:url("");d:url(no no);e:url(no"no);f:url(1)}`:              "1",
	`a{b:url(a\ b\).png);c:\75rl("\e9 \"");d:url("1\` + "\r\n" + `2")}`:                  `a b).png|é"|12`,
	"a{b:\"no\n;c:url(1)}":                     "1",
	`a{b:url(data:a/*;b,c);c:url(//h/1)}url(2`: "data:a/*;b,c|//h/1|2",
}

func TestURLs(t *testing.T) {
	for css, want := range cases {
		var got []string
		for _, url := range URLs([]byte(css)) {
			got = append(got, string(url))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s\n got %q\nwant %q", css, got, want)
		}
	}
}

func FuzzURLs(f *testing.F) {
	for css := range cases {
		for end := range len(css) {
			f.Add([]byte(css[:end]))
		}
	}
	f.Fuzz(func(t *testing.T, css []byte) {
		last := -1
		for at, url := range URLs(css) {
			if at <= last || at >= len(css) || len(url) == 0 {
				t.Fatalf("%q: %q at %d, after %d", css, url, at, last)
			}
			last = at
		}
	})
}
