// Package crawl fetches whole sites as fast as they can comfortably serve.
//
// A [Crawler] starts from some URLs and follows links within their hosts,
// breadth first, each page once. Every request, be it a page, a retry, a
// redirect, a sitemap or robots.txt, waits for its host's turn at an
// [autothrottle.Throttle], and a slow or paused host never holds up another.
//
// Results come through two callbacks. [Config.OnPage] runs concurrently and
// sees the response: it is the place to select, convert and follow.
// [Config.OnRecord] runs one call at a time, once for each URL, failures
// included: it is the place to write output.
package crawl
