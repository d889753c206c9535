package progress

import (
	"fmt"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/crawl"
)

func TestDigestNamesBrokenURLsAndADominantPattern(t *testing.T) {
	var d Digest
	for n := range 1000 {
		r := crawl.Record{URL: fmt.Sprintf("https://a.test/events/%d/?day=%d&key=secret", n%12, n), Result: crawl.Fetched}
		if n%5 == 0 {
			r = crawl.Record{URL: fmt.Sprintf("https://a.test/%c%c/page", 'a'+n%26, 'a'+n/26%26), Result: crawl.Broken, Status: 404}
		}
		d.Add(&r)
	}
	want := `  broken    https://a.test/aa/page (404)
  broken    https://a.test/fa/page (404)
  broken    https://a.test/ka/page (404)
  most URLs 80% are like a.test/events/*/?day=* (--exclude leaves such URLs out)`
	if got := strings.Join(d.Lines([]string{"a.test"}), "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if got := d.Lines([]string{"a.test/events/1/?day=1"}); len(got) != 3 {
		t.Errorf("the start URL's own pattern is named: %q", got)
	}
}
