package scope

import (
	"regexp"
	"testing"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

func TestPatternsMatchWhatTheAddressBarShows(t *testing.T) {
	for _, c := range []struct {
		pattern, typed string
		want           bool
	}{
		{"/wiki/Обсуждение:", "a.test/wiki/Обсуждение:Прилив", true},
		{"/wiki/Обсуждение:", "a.test/wiki/Прилив", false},
		{"/wiki/%D0%9E", "a.test/wiki/Обсуждение", true},
		{"^https://bücher.test/", "bücher.test/", true},
		{"/été 2020/", "a.test/été 2020/", true},
		{"/été%202020/", "a.test/été 2020/", true},
		{"/admin/", "a.test/?to=%2Fadmin%2F", false},
		{"caf%E9", "a.test/caf%E9", true},
	} {
		u, _ := weburl.ParseTyped(c.typed)
		if got := matchesAny([]*regexp.Regexp{regexp.MustCompile(c.pattern)}, []byte(u)); got != c.want {
			t.Errorf("%s against %s: %v", c.pattern, u, got)
		}
	}
}
