package progress

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/autothrottle/autothrottle/internal/net/proxy"
)

// ProxySummary returns the lines that close a proxy. The first names us, since
// it may follow another program's output.
func ProxySummary(elapsed time.Duration, c proxy.Counts, waits *proxy.Waits) []string {
	lines := []string{fmt.Sprintf("autothrottle paced %s in %s (%s/s)", Plural(c.Requests, "request"), Duration(elapsed), rate(float64(c.Requests)/elapsed.Seconds()))}
	add := func(applies bool, label, format string, args ...any) {
		if applies {
			lines = append(lines, fmt.Sprintf("  %-9s ", label)+fmt.Sprintf(format, args...))
		}
	}
	host := waits.Busiest()
	add(waits.Sent > 0, "requests", "%s sent, %s refused, %s received; the longest wait was %s",
		Count(waits.Sent), Count(waits.Refused), humanize.Bytes(uint64(c.Bytes)), Duration(waits.Longest))
	add(c.Failed > 0, "failed", "%s got no answer from the server", Plural(c.Failed, "request"))
	add(c.TurnedAway > 0, "not sent", "%s got our 429: past --max-wait or --max-waiting, or the host refuses everything", Plural(c.TurnedAway, "request"))
	add(c.GaveUp > 0, "gave up", "the client gave up on %s while waiting for a turn: raise its timeout, or lower its concurrency", Plural(c.GaveUp, "request"))
	clients := host.HeldByClients() && !c.Capped && c.GaveUp+c.TurnedAway == 0
	add(clients, "pace", "%s: the client's own settings held the pace down, as its requests hardly waited here", host.Key)
	add(clients, "", "to go faster, switch off its delays (in Scrapy, DOWNLOAD_DELAY and AutoThrottle) or raise its concurrency")
	add(c.Capped, "pace", "held by --concurrency or a bandwidth cap")
	add(!clients && host.Reason != "", "pace", "%s: %s", host.Key, host.Reason)
	return lines
}

// NoRequest says why a command's requests may have gone round its proxy. noProxy is the variable of that name.
func NoRequest(c proxy.Counts, noProxy string) []string {
	lines := []string{"autothrottle: no request came through the proxy, so nothing was paced. Likely causes:"}
	if c.Tunnels > 0 {
		return append(lines, "  - The command connected, but does not trust the certificate in SSL_CERT_FILE, or does not speak HTTP.")
	}
	if noProxy != "" {
		lines = append(lines, "  - NO_PROXY lists the host: "+noProxy)
	}
	return append(lines,
		"  - The command ignores HTTPS_PROXY, as do Node before 22.21, aiohttp without trust_env=True, and Java.",
		"  - It has a proxy setting of its own, or left its work to another process or a container.",
		"  - The server is on localhost, which Go and browsers do not reach through a proxy.")
}
