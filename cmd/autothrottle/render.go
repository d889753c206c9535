package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/render"
)

// renderOptions holds the flags about running a page's scripts.
type renderOptions struct {
	mode    string
	browser render.Config
}

func (o *renderOptions) flags(f *pflag.FlagSet) {
	f.Func("render", "run scripts in Chromium or Chrome; `WHEN` is auto (for pages that need it), always or never", func(mode string) error {
		if o.mode = mode; mode != "auto" && mode != "always" && mode != "never" {
			return errors.New("use auto, always or never")
		}
		return nil
	})
	f.StringVar(&o.browser.Path, "browser", "", "use the Chromium or Chrome at `PATH`")
	f.StringVar(&o.browser.WaitFor, "wait-for", "", "a rendered page is not done until CSS `SELECTOR` matches")
	f.BoolVar(&o.browser.Scroll, "scroll", false, "scroll a rendered page to its end, for as long as it grows")
	f.StringVar(&o.browser.Click, "click", "", "click CSS `SELECTOR`, such as a 'load more' button, for as long as the page grows")
}

// useBrowser gives the crawl its renderer, if it is to have one. Its errors are usage errors.
func (r *run) useBrowser() error {
	switch o := r.render; {
	case o.mode == "" && o.browser != render.Config{Path: o.browser.Path}:
		return errors.New("--wait-for, --scroll and --click need --render auto or --render always")
	case o.mode == "", o.mode == "never":
		return nil
	}
	browser, err := render.New(r.render.browser)
	if errors.Is(err, render.ErrNoBrowser) {
		return fmt.Errorf("--render %w, or name it with --browser PATH", err)
	} else if err != nil {
		return fmt.Errorf("--browser: %w", err)
	}
	r.config.Renderer, r.config.RenderAll = browser, r.render.mode == "always"
	if b := r.render.browser; b.WaitFor != "" || b.Scroll || b.Click != "" {
		r.config.Takes = map[string]string{"wait-for, --scroll or --click": fmt.Sprintf("%q %t %q", b.WaitFor, b.Scroll, b.Click)}
	}
	r.atEnd(func() error {
		browser.Close()
		return nil
	})
	return nil
}
