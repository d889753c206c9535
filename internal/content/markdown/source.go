package markdown

import (
	"html"
	"regexp"
	"strings"
)

// Own returns Markdown that a site has served, without what a terminal would act on.
func Own(source []byte) (string, error) {
	text := printable(strings.TrimPrefix(string(source), "\ufeff"))
	if strings.TrimSpace(text) == "" {
		return "", ErrNoText
	}
	return strings.TrimSuffix(text, "\n") + "\n", nil
}

const destination = `(<[^<>]*>|(?:\\.|[^\s()]|\([^\s()]*\))+)`

var (
	codeFence  = regexp.MustCompile("^[\\s>]*(?:(`{3,})[^`]*$|(~{3,}))")
	definition = regexp.MustCompile(`^ {0,3}\[[^\]^][^\]]*\]:\s*` + destination)
	// An escape or a code span, which holds no link; a bracket; a link's target; a URL; a tag with a link.
	inlineToken = regexp.MustCompile("\\\\.|``[^`]*``|`[^`]*`" + `|!?\[|\](?:\(\s*` + destination + `)?|<(https?://[^\s<>]+)>|` +
		`(https?://[^\s<>()\[\]]*[^\s<>()\[\].,:;!?*_~"'])|(<(?i:a|img)\s[^<>]*>)`)
	backslashed = regexp.MustCompile(`\\([[:punct:]])`)
)

// Links returns an HTML page with the title and the links of Markdown that a
// site has served. It is no full parser, since those take quadratic time on some texts.
func Links(source []byte) []byte {
	var page []byte
	var fence string
	hasTitle := false
	addLink := func(target string) {
		target = html.UnescapeString(backslashed.ReplaceAllString(strings.Trim(target, "<>"), "$1"))
		page = append(page, `<a href="`+html.EscapeString(target)+`"></a>`...)
	}
	for line := range strings.Lines(frontMatter.ReplaceAllString(strings.TrimPrefix(string(source), "\ufeff"), "")) {
		if m := codeFence.FindStringSubmatch(line); m != nil && fence == "" {
			fence = m[1] + m[2]
		} else if m != nil && strings.HasPrefix(m[1]+m[2], fence) {
			fence = ""
		}
		if fence != "" {
			continue
		}
		if title, ok := strings.CutPrefix(line, "# "); ok && !hasTitle {
			page, hasTitle = append(page, "<title>"+html.EscapeString(title)+"</title>"...), true
		}
		if m := definition.FindStringSubmatch(line); m != nil {
			addLink(m[1])
			continue
		}
		var isImage []bool // for each open bracket
		for m := inlineToken.FindStringSubmatchIndex(line); m != nil; m = inlineToken.FindStringSubmatchIndex(line) {
			group := func(i int) string { return line[max(m[2*i], 0):max(m[2*i+1], 0)] }
			switch token := group(0); {
			case token == "[" || token == "![":
				isImage = append(isImage, token == "![")
			case token[0] == ']':
				last := len(isImage) - 1 // none is open if the label began on an earlier line
				if group(1) != "" && (last < 0 || !isImage[last]) {
					addLink(group(1))
				}
				isImage = isImage[:max(last, 0)]
			case group(2)+group(3) != "" && len(isImage) == 0:
				addLink(group(2) + group(3))
			default:
				page = append(page, group(4)...)
			}
			line = line[m[1]:]
		}
	}
	return page
}
