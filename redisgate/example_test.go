package redisgate_test

import (
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/autothrottle/autothrottle"
	"github.com/autothrottle/autothrottle/redisgate"
)

// However many copies of this program run, the site sees one polite client.
func Example() {
	options, err := redis.ParseURL(os.Getenv("REDIS_URL"))
	if err != nil {
		log.Fatal(err)
	}
	options.ContextTimeoutEnabled = true
	rdb := redis.NewClient(options)
	defer rdb.Close()

	gate := redisgate.New(rdb, redisgate.Options{})
	defer gate.Close()
	throttle, err := autothrottle.New(autothrottle.Config{Gate: gate})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: &autothrottle.Transport{Throttle: throttle}}

	resp, err := client.Get(os.Getenv("PAGE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}
