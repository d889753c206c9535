package markdown

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

var frontMatter = regexp.MustCompile(`\A---\r?\n((?:[\w-]+:.*\n)(?s:.*?))---\r?\n`)

// WithFrontMatter heads text with what is known of its page, in YAML. If text
// has front matter already, only the keys that it lacks are added.
func WithFrontMatter(text, url string, about maincontent.About) string {
	own, rest := "", "\n"+text
	if m := frontMatter.FindStringSubmatch(text); m != nil {
		own, rest = m[1], text[len(m[0]):]
	}
	head := "---\n"
	for _, field := range [][2]string{
		{"url", url}, {"title", about.Title}, {"description", about.Description},
		{"author", about.Author}, {"date", about.Date}, {"language", about.Language},
	} {
		if key, value := field[0], field[1]; value != "" && !strings.Contains("\n"+own, "\n"+key+":") {
			head += key + ": " + strconv.Quote(printable(value)) + "\n" // YAML reads all of Go's escapes
		}
	}
	return head + own + "---\n" + rest
}
