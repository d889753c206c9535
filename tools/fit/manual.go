package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/html"

	"github.com/autothrottle/autothrottle/internal/content/extract"
	"github.com/autothrottle/autothrottle/internal/content/maincontent"
)

// Benchmarks have few indexes, tables of contents and short reference pages.
// Manuals have many, and one selector labels them all.
const (
	manual      = "manual" // the kind of their pages
	manualPages = 30       // taken from each
)

// readManual adds pages from all over the folder dir.
func (c *corpus) readManual(dir, selector string) error {
	content, err := extract.Compile(selector)
	if err != nil {
		return err
	}
	var names []string
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".html") {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	for i := 0; i < len(names); i += 1 + len(names)/manualPages {
		markup, err := os.ReadFile(filepath.Join(dir, names[i]))
		if err != nil {
			return err
		}
		doc, err := extract.Parse(markup)
		if err != nil {
			return err
		}
		var text strings.Builder
		for _, n := range content.Select(doc) {
			reader := maincontent.Reader{Term: c.terms.of, OnText: func(_ *html.Node, piece string) { text.WriteString(piece + " ") }}
			reader.Read(n, maincontent.NewView(n, nil, nil))
		}
		if text.Len() > 0 {
			c.addFullText(&page{id: names[i], kind: manual, site: dir}, doc, text.String())
		}
	}
	return nil
}
