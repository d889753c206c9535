package linkcheck

import (
	"fmt"
	"testing"

	"github.com/autothrottle/autothrottle/internal/web/htmlscan"
)

func TestListKeepsPlaces(t *testing.T) {
	scanner := htmlscan.Scanner{Resources: true}
	var list List
	for range 2 {
		page := scanner.Scan([]byte("<a href=a#b>one\x00</a>\r\n<style>\np{x:url(c)}</style>\n\n<img src=d alt=two>"), "text/html; charset=utf-8")
		for _, link := range page.Links {
			list.AddScanned(link.URL[:1], Fragment(link.URL), page, link)
		}
		list.Add([]byte("e"))
		links, err := Unpack(list.Take())
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for link := range links {
			got += fmt.Sprintf("%s#%s:%d:%s ", link.URL, link.Fragment, link.Line, link.Text)
		}
		if want := "a#b:1:one\ufffd c#:3: d#:5:two e#:0: "; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFragments(t *testing.T) {
	var names [][]byte
	for _, name := range []string{"tide", "é t", "50%", "%C3%BC", "user-content-usage"} {
		names = append(names, []byte(name))
	}
	targets := NewTargets(names)
	for ref, want := range map[string]bool{
		"a": true, "a#": true, "#TOP": true, "#:~:text=x": true, "#/route": true, "#!route": true,
		"#tide ": true, "#tide:~:text=x": true, "#%C3%A9%20t": true, "#é t": true, "#50%": true, "#ü": true, "#usage": true,
		"#Tide": false, "#ebb:~:text=tide": false, "#topic": false, "#%": false,
	} {
		if fragment := Fragment([]byte(ref)); (fragment == nil || targets.Has(fragment)) != want {
			t.Errorf("%s: want %v", ref, want)
		}
	}
}
