// Package shell recognises a page that shows next to nothing until its scripts run.
package shell

import (
	"bytes"
	"regexp"
)

// Amounts of text, in bytes that are not white space.
const (
	placeholder = 40   // "Loading, please wait"
	nearlyEmpty = 100  // and perhaps a few links
	notice      = 300  // "This page has moved"
	surround    = 1000 // a header and a footer. A page with more is read no further.
)

var (
	dataBlock = regexp.MustCompile(`(?i)\stype=["']?(?:application/(?:ld\+)?json|text/(?:x-)?template)`)
	navigates = regexp.MustCompile(`\blocation(?:\.href)?\s*=[^=]|\blocation\.(?:replace|assign)\(`)
)

// Is reports whether an HTML page, in UTF-8, has a script and either hardly any
// text, an empty element for an application to fill, or a redirect by script.
// Every page of a crawl passes through it, so it skims, and stops early.
func Is(page []byte) bool {
	var scripts, mounts [][]byte // each from its start tag on; scripts only to their end
	text := 0
	for rest := page; len(rest) > 0; {
		var shown int
		var name, element []byte
		shown, name, element, rest = next(rest)
		if text += shown; text >= surround {
			return false
		}
		switch {
		case is(name, "script"):
			scripts = append(scripts, element[:len(element)-len(rest)])
		case len(mounts) < 8 && isMount(name, element[:len(element)-len(rest)]):
			mounts = append(mounts, element)
		}
	}
	runs := false
	for _, script := range scripts {
		if tag, code, _ := bytes.Cut(script, []byte(">")); !dataBlock.Match(tag) {
			if runs = true; text < nearlyEmpty || text < notice && navigates.Match(code) {
				return true
			}
		}
	}
	for _, mount := range mounts {
		if runs && isEmpty(mount) {
			return true
		}
	}
	return false
}

// isMount knows the elements that frameworks render into.
func isMount(name, tag []byte) bool {
	if !is(name, "div") {
		return is(name, "main") || is(name, "app-root")
	}
	_, id, _ := bytes.Cut(tag, []byte(" id="))
	id = bytes.TrimLeft(id, `"'`)
	switch string(id[:max(bytes.IndexAny(id, "\"'> \t\r\n"), 0)]) {
	case "root", "app", "application", "__next", "__nuxt", "___gatsby", "q-app", "svelte", "react-root":
		return true
	}
	return false
}

// isEmpty reports whether the element that rest starts with holds no more than a placeholder.
func isEmpty(rest []byte) bool {
	_, own, _, rest := next(rest)
	for text, depth := 0, 1; depth > 0 && len(rest) > 0; {
		var shown int
		var name []byte
		shown, name, _, rest = next(rest)
		switch text += shown; {
		case text > placeholder:
			return false
		case bytes.Equal(name, own):
			depth++
		case len(name) > 0 && name[0] == '/' && bytes.Equal(name[1:], own):
			depth--
		}
	}
	return true
}

// next counts the text before the next tag, and returns the tag's name, the page
// from that tag on, and what follows it. It skips content that is not shown.
func next(page []byte) (shown int, name, element, rest []byte) {
	start := bytes.IndexByte(page, '<')
	if start < 0 {
		start = len(page)
	}
	for _, c := range page[:min(start, 8*surround)] {
		if c > ' ' {
			shown++
		}
	}
	if element = page[start:]; len(element) == 0 {
		return shown, nil, nil, nil
	}
	if bytes.HasPrefix(element, []byte("<!--")) {
		_, rest, _ = bytes.Cut(element, []byte("-->"))
		return shown, nil, element, rest
	}
	end := 1
	for end < len(element) && element[end] > ' ' && element[end] != '>' {
		end++
	}
	name, rest = element[1:end], element[end:]
	if is(name, "script") || is(name, "style") || is(name, "title") || is(name, "noscript") || is(name, "template") {
		for closed := false; !closed && len(rest) > 0; closed = len(rest) >= len(name) && bytes.EqualFold(rest[:len(name)], name) {
			_, rest, _ = bytes.Cut(rest, []byte("</"))
		}
	}
	_, rest, _ = bytes.Cut(rest, []byte(">"))
	return shown, name, element, rest
}

func is(name []byte, want string) bool {
	return len(name) == len(want) && bytes.EqualFold(name, []byte(want))
}
