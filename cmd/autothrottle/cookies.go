package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/cookiefile"
	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// readLogin completes --login from the environment, where a password is in no file and no list of processes.
func readLogin(login *crawl.Login) error {
	if login.URL == "" {
		return nil
	}
	if login.User, login.Password = os.Getenv("AUTOTHROTTLE_USER"), os.Getenv("AUTOTHROTTLE_PASSWORD"); login.Password == "" {
		return errors.New("--login needs AUTOTHROTTLE_USER and AUTOTHROTTLE_PASSWORD in the environment")
	}
	return os.Unsetenv("AUTOTHROTTLE_PASSWORD") // or the browser would inherit it
}

// readCookies reads --cookies, and warns if the crawl would begin signed out all the same.
func (o *fetchOptions) readCookies(warnings io.Writer) error {
	if o.cookies == "" {
		return nil
	}
	file, err := os.Open(o.cookies)
	if err != nil {
		return fmt.Errorf("--cookies: %w", err)
	}
	defer file.Close()
	domains := map[string]bool{}
	for _, typed := range o.config.Start {
		if u, err := weburl.ParseTyped(typed); err == nil {
			domains[weburl.DomainOf(u)] = true
		}
	}
	wanted := func(domain string) bool { return domains[weburl.Domain(domain)] }
	if o.config.Cookies, err = cookiefile.Read(file, wanted); err != nil {
		return fmt.Errorf("--cookies: %s: %w", o.cookies, err)
	}
	if problem := unusable(o.config.Cookies, wanted); problem != "" {
		fmt.Fprintf(warnings, "warning: --cookies: %s %s\n", o.cookies, problem)
	}
	return nil
}

// unusable says why no cookie will reach the site of a start URL, or returns "".
func unusable(cookies []*http.Cookie, wanted func(domain string) bool) string {
	cookies = slices.DeleteFunc(slices.Clone(cookies), func(c *http.Cookie) bool { return !wanted(c.Domain) })
	switch {
	case len(cookies) == 0:
		return "holds no cookie for the site of a start URL"
	case !slices.ContainsFunc(cookies, func(c *http.Cookie) bool { return c.Expires.IsZero() || c.Expires.After(time.Now()) }):
		return "holds only expired cookies for the start URLs; sign in and export it again"
	}
	return ""
}
