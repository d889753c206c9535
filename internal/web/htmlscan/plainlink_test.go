package htmlscan

import "testing"

func TestPlainLinkText(t *testing.T) {
	for markup, want := range map[string]string{
		`<a href="x">Tides</a>`:                 "Tides",
		`<a href=x title="a>b</a>">Log out</a>`: "",
		`<a href=x title='a>b</a>'>Log out</a>`: "",
		`<a href=x>&#76;og out</a>`:             "",
		`<a href=x>1<b>Log out</b></a>`:         "",
		`<a href=x aria-label="Log out"> </a>`:  "",
	} {
		page := new(Scanner).Scan([]byte(markup), "text/html; charset=utf-8")
		if got := string(page.PlainLinkText(page.Links[0])); got != want {
			t.Errorf("%s: got %q, want %q", markup, got, want)
		}
	}
}
