package crawl

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/autothrottle/autothrottle/internal/net/guard"
)

var (
	// ErrNoStart is returned by [Crawler.Run], together with the first cause,
	// when no start URL could be fetched.
	ErrNoStart = errors.New("no start URL could be fetched")
	// ErrDisallowed is in the record of a URL that robots.txt forbids.
	ErrDisallowed = errors.New("forbidden by robots.txt")
	// ErrPrivateAddress is in the record of a URL that leads to a private
	// address without [Config.AllowPrivate].
	ErrPrivateAddress = guard.ErrPrivateAddress
)

// A ConfigError names an invalid field of a [Config].
type ConfigError struct {
	Field   string
	Problem string
}

func (e *ConfigError) Error() string { return e.Field + " " + e.Problem }

// statusError is an HTTP status as the cause of something else.
type statusError int

func (e statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", int(e), http.StatusText(int(e))))
}

// A verdict ends a URL that has no page to show.
type verdict struct {
	result Result
	err    error
}
