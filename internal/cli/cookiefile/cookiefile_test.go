package cookiefile

import (
	"fmt"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	for file, want := range map[string]string{
		"\ufeff# Netscape HTTP Cookie File\r\n\r\n#HttpOnly_a.test\tFALSE\t/\tFALSE\t0\tid\t7\r\n": "a.test / false 0 id=7 HttpOnly",
		"A.test:8080\tTRUE\t/x\tTRUE\t1900000000.5\tj\t{\"a\": 1}":                                 `.a.test /x true 1900000000 j={"a": 1}`,
		".a.test\tTRUE\t/\tFALSE\t\tempty\t\n":                                                     ".a.test / false 0 empty=",
		"  .a.test   TRUE  /  FALSE  -1  id  7 8 ":                                                 ".a.test / false 0 id=7 8",
		"\"a.test\"\t\"FALSE\"\t\"/\"\t\"FALSE\"\t\"1.9E+09\"\t\"id\"\t\"7\"":                      "line 1: want seven fields",
		"b.test\tFALSE\t/\tFALSE\t0\tx\ta\tb\nrest of a value\na.test\tFALSE\t/\tFALSE\t0\tid\t7":  "a.test / false 0 id=7",
		"b.test\tFALSE\t/\tFALSE\t0\tid\t7\na.test\tFALSE\t/\tFALSE\t0\tx\ta\tb":                   "line 2: want seven fields",
		"a.test\tFALSE\t/\tFALSE\t1.900.000\tid\tsecret":                                           "line 1: the fifth field",
		"\na.test\tFALSE\t/\tFALSE\t0\tid\tsecret;x":                                               "line 2: a cookie cannot hold",
		"# nothing\n":            "it holds no cookie",
		`[{"name": "secret"}]`:   "line 1: this is JSON; export the cookies in the Netscape format",
		"\nid=secret; other=one": "line 2: want seven fields",
	} {
		cookies, err := Read(strings.NewReader(file), func(domain string) bool { return domain == "a.test" })
		got := fmt.Sprint(err)
		for _, c := range cookies {
			got = fmt.Sprintf("%s %s %t %d %s=%s", c.Domain, c.Path, c.Secure, max(c.Expires.Unix(), 0), c.Name, c.Value)
			if c.HttpOnly {
				got += " HttpOnly"
			}
		}
		if got != want && (err == nil || !strings.HasPrefix(got, want)) || strings.Contains(got, "secret") {
			t.Errorf("%q: got %s, want %s", file, got, want)
		}
	}
}
