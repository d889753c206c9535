package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/time/rate"

	"github.com/autothrottle/autothrottle/crawl"
	"github.com/autothrottle/autothrottle/internal/cli/progress"
	"github.com/autothrottle/autothrottle/internal/cli/tuning"
	"github.com/autothrottle/autothrottle/internal/engine/scheduler"
	"github.com/autothrottle/autothrottle/internal/net/guard"
	"github.com/autothrottle/autothrottle/internal/net/proxy"
)

const (
	defaultMaxWaiting = 5000
	defaultMaxWait    = 10 * time.Minute // the throttle's own
	// drainTime is what the requests under way get of flushTime.
	drainTime = time.Second
)

// relayOptions holds the flags that run and proxy share.
type relayOptions struct {
	paceOptions
	bandwidth, hostBandwidth int64
}

func (o *relayOptions) flags(cmd *cobra.Command, more ...func(*pflag.FlagSet)) {
	flagGroup(cmd, "Pace (the default policy is adaptive)", func(f *pflag.FlagSet) {
		o.throttleFlags(f)
		o.pacing.RegisterConcurrency(f, "at most `N` requests at a time over all hosts, in flight or waiting for their turn")
		bandwidthFlags(f, &o.bandwidth, &o.hostBandwidth)
		f.Lookup("max-wait").Usage = "answer 429 to a request that would wait above this `DURATION` (default 10m)"
		o.maxWaiting = defaultMaxWaiting
		f.Var((*tuning.Count)(&o.maxWaiting), "max-waiting", "answer 429 while N requests wait for a host; 0 means no limit")
		o.configFlag(f)
	})
	flagGroup(cmd, "Servers' certificates", o.tls.flags)
	flagGroup(cmd, "Watching", func(f *pflag.FlagSet) {
		o.observerFlags(f)
		for _, define := range more {
			define(f)
		}
	})
}

// A relay joins a proxy to its throttle, its observers and the terminal.
type relay struct {
	*pacer
	config proxy.Config
	proxy  *proxy.Proxy // set by start
	began  time.Time
	waits  proxy.Waits
	// sharesEnvironment says that the client would have used our proxy variables itself.
	sharesEnvironment bool

	warning     sync.Mutex
	warnings    *rate.Limiter
	lastWarning string
}

func (o *relayOptions) newRelay(cmd *cobra.Command) (*relay, error) {
	// A client that is failing may do so thousands of times.
	r := &relay{pacer: newPacer(cmd, &o.paceOptions), warnings: rate.NewLimiter(rate.Every(time.Minute), 10)}
	file, err := loadConfig(o.configFile, cmd)
	if err == nil {
		o.tuning, err = o.paceOver(file)
	}
	if err == nil {
		r.config.NoAdjust, err = o.exemptURLs()
	}
	if err == nil {
		r.config.TLS, err = o.tls.config()
	}
	if err == nil {
		err = o.checkFilesAgainst(nil)
	}
	if err != nil {
		return nil, usageError{err}
	}
	r.config.Key = slotKeys(cmd.Context(), o.groupBy)
	r.config.Caps = proxy.Caps{
		Concurrency: o.tuning.Concurrency, MaxWait: cmp.Or(o.tuning.Settings.MaxWait, defaultMaxWait), MaxWaiting: o.maxWaiting,
		Bandwidth: o.bandwidth, HostBandwidth: func(key string) int64 { return cmp.Or(file.hosts[key].MaxBandwidth, o.hostBandwidth) },
	}
	return r, nil
}

// slotKeys groups hosts as a crawl does.
func slotKeys(ctx context.Context, grouping crawl.Grouping) func(*http.Request) string {
	var keys scheduler.Keys
	switch grouping {
	case crawl.ByDomain:
		keys = scheduler.ByDomain()
	case crawl.ByIP:
		keys = scheduler.ByAddress(func(host string) []netip.Addr {
			addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // the request will say why not
			for i, address := range addresses {
				addresses[i] = address.Unmap()
			}
			return addresses
		})
	default:
		return nil
	}
	return func(req *http.Request) string { return keys.Of("http://" + strings.ToLower(req.URL.Host) + "/") }
}

func (r *relay) start(listener net.Listener) (err error) {
	if r.config.NextProxy, err = proxy.NextProxy(listener.Addr().(*net.TCPAddr), r.sharesEnvironment); err != nil {
		return usageError{err}
	}
	r.observers = append(r.observers, r.waits.Observe)
	if err := r.startThrottle(false); err != nil {
		return err
	}
	if err := r.serveMetrics(r.waiting); err != nil {
		return err
	}
	if err := r.checkRecordings(); err != nil {
		return err
	}
	if err := r.record(false); err != nil {
		return err
	}
	log.SetOutput(io.Discard) // net/http would quote there what a server sends unasked
	r.config.Throttle, r.config.OnFailure = r.throttle, r.warn
	r.began, r.proxy = time.Now(), proxy.Start(listener, r.config)
	return nil
}

// drain closes the proxy. It allows a moment, in which a client that has just given up is seen to be gone.
func (r *relay) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	r.proxy.Close(ctx)
}

// warn speaks even with --quiet, since a client may show nothing of the failure but a 502.
func (r *relay) warn(host string, err error) {
	message := fmt.Sprintf("autothrottle: %s: %v", host, err)
	if untrusted(err) {
		message += ". " + untrustedHint
	} else if errors.Is(err, guard.ErrPrivateAddress) {
		message += " (see --allow-private)"
	}
	r.warning.Lock()
	defer r.warning.Unlock()
	if message != r.lastWarning && r.warnings.Allow() {
		r.lastWarning = message
		r.display.Println(message)
	}
}

func (r *relay) waiting() (n int) {
	for _, slot := range r.throttle.Snapshot() {
		n += slot.Waiting
	}
	return n
}

// showTable shows nothing without a terminal, or a service's log would fill with it.
func (r *relay) showTable() (stop func()) {
	if r.options.quiet || !progress.IsTerminal(r.cmd.ErrOrStderr()) {
		return func() {}
	}
	return r.display.Watch(progress.Source{Status: r.throttle.Status, Progress: func() (p crawl.Progress) {
		counts := r.proxy.Counts()
		p.Elapsed, p.Records, p.Bytes = time.Since(r.began), counts.Answered, counts.Bytes
		p.Results = map[crawl.Result]int{crawl.Broken: counts.Failed}
		for _, slot := range r.throttle.Snapshot() {
			p.Queued, p.InFlight = p.Queued+slot.Waiting, p.InFlight+slot.InFlight
			p.Hosts = append(p.Hosts, crawl.HostProgress{Key: slot.Key, Records: int(slot.Sent), Queued: slot.Waiting, InFlight: slot.InFlight})
		}
		return p
	}})
}

func (r *relay) summarize() {
	if !r.options.quiet {
		for _, line := range progress.ProxySummary(time.Since(r.began), r.proxy.Counts(), &r.waits) {
			r.display.Println(line)
		}
	}
}
