package redact

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://a.test/x?api_key=SECRET&page=2": EOF`: `Get "https://a.test/x?api_key=…&page=…": EOF`,
		"https://ann:SECRET@a.test/?SECRET: status 404":     "https://a.test/?…: status 404",
		"at http://a.test/a;jsessionid=SECRET?b= (twice)":   "at http://a.test/a;jsessionid=…?b= (twice)",
		"http://a.test/?SECRETSECRETSECRET==":               "http://a.test/?…",
		"is https://a.test/@ann a page? --exclude '/a?b=1'": "is https://a.test/@ann a page? --exclude '/a?b=1'",
	} {
		if got := Text(text); got != want || Text(got) != got {
			t.Errorf("%s: got %s, then %s; want %s", text, got, Text(got), want)
		}
	}
}

func TestErrorKeepsItsCause(t *testing.T) {
	err := Error(fmt.Errorf("http://a.test/?k=SECRET: %w", io.EOF))
	if !errors.Is(err, io.EOF) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
}

func TestKey(t *testing.T) {
	for _, name := range []string{
		"", "api", "api.github.com", "d111111abcdef8.cloudfront.net:8443", "192.168.100.200:80", "2001:db8:85a3::8a2e:370:7334",
		"api.example.com/search", "gpt-4o-mini-2024-07-18", "helloworld.GreeterService", "api.example.com tenant-42",
	} {
		if got := Key(name); got != name {
			t.Errorf("%s is shown as %s", name, got)
		}
	}
	shown := map[string]bool{}
	for _, key := range []string{
		"sk-proj-9fQ2SECRETx81LmZ0", "sk-proj-9fQ2SECRETx81LmZ1", "api.example.com ghp_16C7eSECRET2c6912E7710", "Bearer SECRET",
		"123e4567-SECRET-12d3-a456-426614174000", "eyJhbGciOi.SECRET.c2ln", "a.test/v1?key=SECRET", "my-live-key-of-secret",
	} {
		got := Key(key)
		if strings.Contains(strings.ToUpper(got), "SECRET") || shown[got] || Key(got) != got {
			t.Errorf("%s is shown as %s, and that as %s", key, got, Key(got))
		}
		shown[got] = true
	}
}

func TestPasswords(t *testing.T) {
	for text, want := range map[string]string{
		`unknown "redis://:secret@db:6379"`: `unknown "redis://:xxxxx@db:6379"`,
		"http://ann:p@ss@a.test/":           "http://ann:xxxxx@a.test/",
		"http://ann:1234@a.test/":           "http://ann:xxxxx@a.test/",
		"http://ann:se/cret@a.test/":        "http://ann:xxxxx@a.test/",
		"http://a.test:8080/@ann":           "http://a.test:8080/@ann",
		"http://[::1]:8080/@ann":            "http://[::1]:8080/@ann",
	} {
		if got := Passwords(text); got != want {
			t.Errorf("Passwords(%q) = %q, want %q", text, got, want)
		}
	}
}
