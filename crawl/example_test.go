package crawl_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/autothrottle/autothrottle/crawl"
)

func bookshop() *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><title>Shop</title><a href="/books">Books</a>`)
	})
	mux.HandleFunc("GET /books", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><title>Books</title>
			<p class="book" id="1">Emma</p> <p class="book" id="2">Persuasion</p> <a href="/sale">Sale</a>`)
	})
	mux.HandleFunc("POST /stock", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{"1": "3 left", "2": "sold out"}[r.FormValue("id")])
	})
	return httptest.NewServer(mux)
}

func Example() {
	site := bookshop()
	defer site.Close()

	crawler, err := crawl.New(crawl.Config{
		Start: []string{site.URL},
		OnRecord: func(r crawl.Record) error {
			fmt.Printf("%s %d %q\n", strings.TrimPrefix(r.URL, site.URL), r.Status, r.Title)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := crawler.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// / 200 "Shop"
	// /books 200 "Books"
	// /sale 404 ""
}

// Each book on a page leads to a request of our own, whose answer becomes an item.
func ExamplePage_Follow() {
	site := bookshop()
	defer site.Close()

	crawler, err := crawl.New(crawl.Config{
		Start: []string{site.URL + "/books"},
		OnPage: func(p *crawl.Page) error {
			if name := p.Request.Tag; name != "" {
				p.Emit(name + ": " + string(p.Body))
				return nil
			}
			books, err := p.Select(".book")
			if err != nil {
				return err
			}
			for _, book := range books {
				err := p.Follow(crawl.Request{
					Method: http.MethodPost,
					URL:    "/stock",
					Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
					Body:   []byte("id=" + book.Attr("id")),
					Tag:    book.Text(),
				})
				if err != nil {
					return err
				}
			}
			return nil
		},
		OnRecord: func(r crawl.Record) error {
			for _, item := range r.Items {
				fmt.Println(item)
			}
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := crawler.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// Emma: 3 left
	// Persuasion: sold out
}

func ExampleBadLink() {
	site := bookshop()
	defer site.Close()

	crawler, err := crawl.New(crawl.Config{
		Start: []string{site.URL},
		OnBadLink: func(link crawl.BadLink) error {
			line := fmt.Sprintln(link.URL, "is", link.Result, "on", link.Places[0].Page, "at line", link.Places[0].Line)
			fmt.Print(strings.ReplaceAll(line, site.URL, ""))
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := crawler.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: /sale is broken on /books at line 2
}
