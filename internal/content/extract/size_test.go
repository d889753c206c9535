package extract

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestCountAttributes(t *testing.T) {
	for text, want := range map[string]int{
		``: 0, `<`: 0, `<p>a b c</p> 1 < 2 3`: 0, `<br />`: 0, `<p a b>`: 2, `<a href=/a/b c = 'd e'f>`: 3,
		`<path d="M 1 2 > 3" fill="none"/>`: 2, `<p a="b`: 2, `<p a="`: 1,
	} {
		if got := countAttributes([]byte(text)); got != want {
			t.Errorf("%s: %d, want %d", text, got, want)
		}
	}
}

func TestTooManyAttributes(t *testing.T) {
	if _, err := Parse(bytes.Repeat([]byte("<p a b c d e f g h>"), MaxAttributes/8+1)); !errors.Is(err, ErrTooManyTags) {
		t.Errorf("error %v", err)
	}
}

// leftOpen returns a paragraph with n formatting elements that are never closed.
func leftOpen(n int) string {
	text := "<p>"
	for i := range n {
		text += fmt.Sprintf("<FONT color=%d>", i)
	}
	return text
}

func TestCountCopies(t *testing.T) {
	const paragraphs = "<p>a</p><p>b<br>c"
	for text, want := range map[string]int{
		"": 0, "<": 0, "<b": 0, "<script": 0,
		leftOpen(10) + paragraphs:                                12,
		leftOpen(10) + "</font></b>" + paragraphs:                10,
		"<td>" + leftOpen(10) + "<td>" + paragraphs:              0,
		"<script>" + leftOpen(10) + "</b></SCRIPT>" + paragraphs: 0,
		"<script></SCRIPT>" + leftOpen(10) + paragraphs:          12,
		strings.Repeat("<p><font size=2>", 10):                   0,
	} {
		if got := countCopies([]byte(text)); got != want {
			t.Errorf("%s: %d, want %d", text, got, want)
		}
	}
}

func TestCopiesCountAsElements(t *testing.T) {
	if _, err := Parse([]byte(leftOpen(60) + strings.Repeat("<p>x", MaxTags/50))); !errors.Is(err, ErrTooManyTags) {
		t.Errorf("error %v", err)
	}
}

func TestTreeSizeIsNotFarTooLow(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, unit := range []string{"<tr><td>a</td></tr>", "<p a b c d e f g h i>x", "<p>x", `{"a":1}`, `[[1],[2]]`} {
		body, before := []byte(strings.Repeat(unit, 20_000)), live()
		if unit == "<p>x" {
			body = append([]byte(leftOpen(20)), body...)
		}
		var values parsedJSON
		var tree any
		if unit[0] == '<' {
			tree, _ = Parse(body)
		} else {
			tree = values.read(body)
		}
		if took := live() - before; took > 2*TreeSize(body) {
			t.Errorf("%s: took %d bytes, for an estimate of %d", unit, took, TreeSize(body))
		}
		runtime.KeepAlive([]any{tree, &values})
	}
}
