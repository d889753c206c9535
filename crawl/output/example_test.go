package output_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/crawl/output"
)

func bookshop() *httptest.Server {
	pages := map[string]string{
		"/":     `<p class="book"><b>Emma</b> <i>£4</i></p> <a href="/more">More</a>`,
		"/more": `<p class="book"><b>Persuasion</b> <i>£6</i></p> <p class="book"><b>Sanditon</b> <i>£5</i></p>`,
	}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, pages[r.URL.Path]) }))
}

// This writes a CSV file and an archive. The first run stops after one page, and the second goes on from there.
func Example() {
	site := bookshop()
	defer site.Close()
	dir, _ := os.MkdirTemp("", "books")
	defer os.RemoveAll(dir)

	for _, limit := range []int{1, 0} {
		crawler, err := output.New(
			crawl.Config{Start: []string{site.URL}, State: filepath.Join(dir, "state"), MaxPages: limit},
			output.Options{
				Records: filepath.Join(dir, "books.csv"),
				Each:    ".book",
				Fields:  []string{"name=b", "price=i"},
				Columns: []string{"name", "price"},
				WARC:    filepath.Join(dir, "books.warc"),
			})
		if err != nil {
			log.Fatal(err)
		}
		if _, err := crawler.Run(context.Background()); err != nil {
			log.Fatal(err)
		}
	}

	books, _ := os.ReadFile(filepath.Join(dir, "books.csv"))
	archive, _ := os.ReadFile(filepath.Join(dir, "books.warc"))
	fmt.Printf("%sEmma is archived %d time", books, strings.Count(string(archive), "Emma"))
	// Output:
	// name,price
	// Emma,£4
	// Persuasion,£6
	// Sanditon,£5
	// Emma is archived 1 time
}
