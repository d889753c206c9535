package redisjob_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/redisjob"
)

// Every process that runs this takes a share of the hosts.
func Example() {
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	job, err := redisjob.New(client, "news", redisjob.Options{})
	if err != nil {
		log.Fatal(err)
	}
	crawler, err := crawl.New(crawl.Config{
		Start: []string{"https://example.com/", "https://example.org/"},
		Job:   job,
		OnRecord: func(r crawl.Record) error {
			_, err := fmt.Println(r.Status, r.URL)
			return err
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := crawler.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
