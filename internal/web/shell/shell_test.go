package shell

import (
	"strings"
	"testing"
)

func TestIs(t *testing.T) {
	const script = `<script type="module" src="/app.js"></script>`
	prose := func(n int) string { return "<p>" + strings.Repeat("The tide is high today. ", n) + "</p>" }
	for page, want := range map[string]bool{
		`<title>` + prose(20) + `</title><noscript>` + prose(20) + `</noscript><div></div>` + script:   true,
		`<STYLE>` + prose(20) + `</STYLE><!--` + prose(20) + `--><SCRIPT>a = "</b>" < 1</SCRIPT>`:      true,
		script + prose(10) + `<div class="a" id="app"><div class="spinner"></div>Loading</div>`:        true,
		script + prose(10) + `<div id=root></div>`:                                                     true,
		script + prose(10) + `<app-root></app-root>`:                                                   true,
		script + prose(10) + "<main>\n</main>":                                                         true,
		prose(10) + `<script>window.location.href = "/new"</script>`:                                   true,
		prose(10) + `<script>location.replace("/new")</script>`:                                        true,
		prose(10) + `<script>if (location.href == "/") count()</script>`:                               false,
		script + `<div id="app"><div></div>` + prose(10) + `</div>`:                                    false,
		script + prose(10) + `<div id="apple"></div>`:                                                  false,
		script + prose(100) + `<div id="app"></div>`:                                                   false,
		`<div id="app"></div><script type="application/ld+json">{}</script><!-- <script></script> -->`: false,
		`<a href="/a">a</a>`: false,
		``:                   false,
	} {
		if got := Is([]byte(page)); got != want {
			t.Errorf("Is(%.300q) = %v", page, got)
		}
		for end := range len(page) {
			Is([]byte(page[:end])) // a page may be cut anywhere
		}
	}
}
