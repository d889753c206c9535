package fetch

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestCookies(t *testing.T) {
	for _, c := range []struct{ set, to, want string }{
		{`a={"b": "é c+d"}`, "http://www.a.co.uk/dir/x", `a={"b": "é c+d"}`},
		{`a[0]="quoted"`, "http://www.a.co.uk/dir/", `a[0]="quoted"`},
		{"nameless", "http://www.a.co.uk/dir/", "nameless"},
		{"a=1\na=2", "http://www.a.co.uk:8080/dir/", "a=2"},
		{"a=1\na=; Max-Age=0", "http://www.a.co.uk/dir/", ""},
		{"a=1\na=; Expires=Thursday, 01-Jan-70 00:00:01 GMT", "http://www.a.co.uk/dir/", ""},
		{"a=1\na=; expires=Thu Jan  1 0:0:0 1970", "http://www.a.co.uk/dir/", ""},
		{"a=1; Expires=1 January 1999 10:00:00 +0100", "http://www.a.co.uk/dir/", ""},
		{"a=1; Expires=Tue, 01-Jan-69 00:00:01 GMT", "http://www.a.co.uk/dir/", "a=1"},
		{"a=1; Expires=Mon, 31 Feb 1999 00:00:01 GMT", "http://www.a.co.uk/dir/", "a=1"},
		{"a=1; Expires=Mon, 01 Jan 0001 00:00:01 GMT", "http://www.a.co.uk/dir/", ""},
		{"a=1; Expires=1 Jan 1999", "http://www.a.co.uk/dir/", "a=1"},
		{"a=1; Max-Age=99999999999; Expires=Thu, 01 Jan 1970 00:00:01 GMT", "http://www.a.co.uk/dir/", "a=1"},
		{"a=1", "http://www.a.co.uk/other", ""},
		{"a=1; Path=/", "http://shop.a.co.uk/", ""},
		{"a=1; Path=/; Domain=.a.co.uk", "http://shop.a.co.uk/", "a=1"},
		{"a=1; Path=/; Domain=co.uk", "http://b.co.uk/", ""},
		{"a=1; Secure", "http://www.a.co.uk/dir/", ""},
		{"a=" + strings.Repeat("x", maxCookieSize), "http://www.a.co.uk/dir/", ""},
	} {
		var jar Jar
		jar.Store("https://www.a.co.uk/dir/page?q=/", http.Header{"Set-Cookie": strings.Split(c.set, "\n")})
		if got := jar.Header(c.to); got != c.want {
			t.Errorf("%.40q to %s: %q, want %q", c.set, c.to, got, c.want)
		}
	}
}

func TestCookieFloodKeepsTheNewest(t *testing.T) {
	var jar Jar
	for i := range 1000 {
		jar.Store("http://a.test/", http.Header{"Set-Cookie": {fmt.Sprintf("c%d=%0100d", i, i)}})
	}
	if got := jar.Header("http://a.test/"); len(got) > maxSiteBytes || !strings.Contains(got, "c999=") {
		t.Errorf("a header of %d bytes: %.100s", len(got), got)
	}
}

func TestAddressesAreSitesOfTheirOwn(t *testing.T) {
	for _, host := range []string{"203.0.113.1", "2001:db8::1", "localhost"} {
		if got := Site(host); got != host {
			t.Errorf("Site(%s) = %s", host, got)
		}
	}
}
