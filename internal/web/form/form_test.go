package form

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"golang.org/x/text/encoding/charmap"
)

func parse(t *testing.T, page string) *html.Node {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestSubmitsAsABrowserDoes(t *testing.T) {
	for page, want := range map[string]string{
		`<form action=" /a "><input name=q value=old><input type=hidden name=t value="1 &amp; 2"><input value=unnamed></form>`:         "GET /a q=%C3%A9&t=1+%26+2",
		`<form method=PoSt><input type=checkbox name=a><input type=checkbox name=b checked><input type=radio name=c value=1 checked>`:  "POST  b=on&c=1&q=%C3%A9",
		`<form><select name=a><option disabled>0<option> x  y <option>2</select><select name=b><option>1<option value=2 selected>`:     "GET  a=x+y&b=2&q=%C3%A9",
		`<form><button type=button name=a></button><button name=b value=1 formaction=/b formmethod=post></button><button name=c>`:      "POST /b b=1&q=%C3%A9",
		"<form id=f><fieldset disabled><input name=a></fieldset><input name=b disabled></form><textarea name=c form=f>1\n2</textarea>": "GET  c=1%0D%0A2&q=%C3%A9",
		`<table><form method=post><tr><td><input name=a value=1><input type=image name=go></td></tr></form></table>`:                   "POST  a=1&go.x=0&go.y=0&q=%C3%A9",
	} {
		f := All(parse(t, page))[0]
		_, data := f.Encode(url.Values{"q": {"é"}}, nil)
		if got := fmt.Sprintf("%s %s %s", f.Method, f.Action, data); got != want {
			t.Errorf("%s\n got %s\nwant %s", page, got, want)
		}
	}
}

func TestMultipartInThePagesEncoding(t *testing.T) {
	f := All(parse(t, `<form method=post enctype="multipart/form-data"><input name=a>`))[0]
	contentType, data := f.Encode(url.Values{"a": {"é→"}}, charmap.Windows1252)
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "/", bytes.NewReader(data))
	if r.Header.Set("Content-Type", contentType); r.FormValue("a") != "\xe9&#8594;" {
		t.Errorf("got %q", r.FormValue("a"))
	}
}

func TestFindSignIn(t *testing.T) {
	const password = `<input type=password name=pw>`
	for page, want := range map[string]string{
		`<form><input name=q></form><form method=post><input name=who>` + password:                                                "who pw ",
		`<form method=post action=/register><input name=mail>` + password + `</form><form method=post><input name=id>` + password: "id pw ",
		`<form method=post><input type=email name=a><input name=company><input name=trap tabindex=-1>` + password:                 "a pw ",
		`<form method=post>` + password + `<input name=otp>`:                                                                      " pw ",
		`<form method=post>` + password + `<input name=totp_code required>`:                                                       " pw a second factor",
		`<form method=post>` + password + `<div class="g-recaptcha">`:                                                             " pw a captcha",
		`<form onsubmit="go()">` + password:                                                                                       " pw a script",
		`<form method=post>` + password + `<input type=password name=again>`:                                                      "none",
		`<div>` + password: "none",
	} {
		got := "none"
		if s := FindSignIn(parse(t, page)); s != nil {
			got = s.User + " " + s.Password + " " + s.Needs()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", page, got, want)
		}
	}
}
