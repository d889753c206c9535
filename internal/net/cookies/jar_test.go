package cookies

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func sameSite() Use { return SameSite }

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
		{"a=1;  Path = / ; Domain= A.co.uk ;", "http://shop.a.co.uk/", "a=1"},
		{"a=1\na=; Max-Age = 0", "http://www.a.co.uk/dir/", ""},
		{"a=1; Path=/; Domain=shop.a.co.uk", "http://shop.a.co.uk/", ""},
		{"a=1; Path=/; Domain=w.a.co.uk", "http://w.a.co.uk/", ""},
		{"a=1", "http://www.a.co.uk/directory", ""},
		{"a=1; Path=/\nb=2\nc=3; Path=/\na=4; Path=/", "http://www.a.co.uk/dir", "b=2; a=4; c=3"},
		{"a=1; Secure", "http://www.a.co.uk/dir/", ""},
		{"a=" + strings.Repeat("x", maxCookieSize), "http://www.a.co.uk/dir/", ""},
	} {
		var jar Jar
		jar.Store("https://www.a.co.uk/dir/page?q=/", http.Header{"Set-Cookie": strings.Split(c.set, "\n")})
		if got := jar.Header(c.to, sameSite); got != c.want {
			t.Errorf("%.40q to %s: %q, want %q", c.set, c.to, got, c.want)
		}
	}
}

func TestCookieFloodKeepsTheNewest(t *testing.T) {
	var jar Jar
	for i := range 1000 {
		jar.Store("http://a.test/", http.Header{"Set-Cookie": {fmt.Sprintf("c%d=%0100d", i, i)}})
	}
	if got := jar.Header("http://a.test/", sameSite); len(got) > maxDomainBytes || !strings.Contains(got, "c999=") {
		t.Errorf("a header of %d bytes: %.100s", len(got), got)
	}
}

func TestSessionInLargePartsOutlastsAFlood(t *testing.T) {
	var jar Jar
	for i := range 4 {
		jar.Store("http://a.test/", http.Header{"Set-Cookie": {fmt.Sprintf("part%d=%04000d", i, i)}})
	}
	for i := range 300 {
		jar.Store("http://a.test/", http.Header{"Set-Cookie": {fmt.Sprintf("c%d=%0100d", i, i)}})
	}
	if got := strings.Count(jar.Header("http://a.test/", sameSite), "part"); got != 4 {
		t.Errorf("%d of 4 parts are sent", got)
	}
}

func TestSameSite(t *testing.T) {
	var jar Jar
	jar.Store("https://a.test/", http.Header{"Set-Cookie": {"plain=1", "lax=1; SameSite=Lax", "strict=1; SameSite = strict", "none=1; SameSite=None; Secure"}})
	for use, want := range map[Use]string{
		SameSite: "plain=1; lax=1; strict=1; none=1", CrossSiteLink: "plain=1; lax=1; none=1", CrossSiteLoad: "none=1",
	} {
		if got := jar.Header("https://a.test/", func() Use { return use }); got != want {
			t.Errorf("use %d: %q, want %q", use, got, want)
		}
	}
}

func TestListedCookiesCanBeSetAndDeleted(t *testing.T) {
	var from, to Jar
	from.Store("https://www.a.test/", http.Header{"Set-Cookie": {`a={"é"}; Domain=a.test; HttpOnly; SameSite=Strict`, "b=2"}})
	from.Store("https://other.test/", http.Header{"Set-Cookie": {"c=3"}})
	listed := from.DomainCookies("https://shop.a.test/")
	if len(listed) != 2 || !listed[0].HttpOnly || listed[0].SameSite != http.SameSiteStrictMode {
		t.Fatalf("listed %v", listed)
	}
	to.Set(GivenCookie(listed[0]))
	to.Set(GivenCookie(listed[1]))
	listed[1].MaxAge = -1
	to.Set(GivenCookie(listed[1]))
	if got := to.Header("https://www.a.test/", sameSite); got != `a={"é"}` {
		t.Errorf("got %q", got)
	}
}
