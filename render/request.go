package render

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/chromedp/cdproto/network"

	"github.com/autothrottle/autothrottle/internal/web/weburl"
)

// convert turns the browser's request into one for the crawl.
func convert(r *network.Request) (req *http.Request, body []byte, err error) {
	for _, entry := range r.PostDataEntries {
		body = append(body, entry.Bytes...)
	}
	u, err := weburl.Parse(r.URL) // which takes only http and https
	if err != nil {
		return nil, nil, err
	}
	if req, err = http.NewRequest(r.Method, u, bytes.NewReader(body)); err != nil {
		return nil, nil, err
	}
	for name, value := range r.Headers {
		req.Header.Set(name, fmt.Sprint(value))
	}
	return req, body, nil
}

// A response is a whole answer.
type response struct {
	status int
	reason string
	header http.Header
	body   []byte
}

func roundTrip(via http.RoundTripper, req *http.Request) (*response, error) {
	resp, err := via.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	_, reason, _ := strings.Cut(resp.Status, " ")
	return &response{resp.StatusCode, reason, resp.Header, body}, err
}

// A purpose is what a request is for.
type purpose int

const (
	blocked    purpose = iota // beacons, prefetches, event streams and all else that no page needs
	data                      // API calls and frames
	code                      // scripts and style sheets
	decoration                // images, fonts and media
)

func purposeOf(kind network.ResourceType, header http.Header) purpose {
	accepts := header.Get("Accept")
	if header.Get("Sec-Purpose") != "" || accepts == "text/event-stream" {
		return blocked
	}
	switch kind {
	case network.ResourceTypeDocument, network.ResourceTypeXHR, network.ResourceTypeFetch, network.ResourceTypePreflight:
		return data
	case network.ResourceTypeScript, network.ResourceTypeStylesheet:
		return code
	case network.ResourceTypeImage, network.ResourceTypeFont, network.ResourceTypeMedia:
		return decoration
	case network.ResourceTypeOther:
		if strings.HasPrefix(accepts, "image/") { // the tab's icon
			return blocked
		}
		return code // a worker's
	default:
		return blocked
	}
}
