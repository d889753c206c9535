package render

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/systeminfo"
	"github.com/chromedp/chromedp"
)

const (
	// startLimit bounds the start of the browser, and of a tab, on a busy machine.
	startLimit = 2 * time.Minute
	// maxTabMemory is the most that one tab's process may hold, shared memory aside.
	maxTabMemory = 768 << 20
	// pagesPerTab bounds what a tab's process can gather. A new one costs as much as several pages.
	pagesPerTab = 100
)

// flags are the browser's. chromedp adds --no-sandbox for root alone, talks
// through a pipe, and has the system kill the browser when this process dies.
var flags = []string{
	"headless", "enable-automation", "no-first-run", "mute-audio", "window-size=1280,1024", "password-store=basic", "use-mock-keychain",
	"disable-gpu", "disable-software-rasterizer", "disable-dev-shm-usage", "disable-breakpad", "disable-extensions", "disable-default-apps",
	"disable-component-extensions-with-background-pages", "deny-permission-prompts",

	// No network. The rule fails addresses as well as names, and WebRTC's UDP alone could pass it.
	"host-resolver-rules=MAP * ~NOTFOUND", "no-proxy-server", "disable-quic",
	"webrtc-ip-handling-policy=disable_non_proxied_udp", "force-webrtc-ip-handling-policy=disable_non_proxied_udp",
	"disable-background-networking", "disable-component-update", "disable-sync", "block-new-web-contents", "disable-shared-workers",

	// Frames stay in their tab's process, where its requests are intercepted.
	"disable-site-isolation-trials",
	// Every tab runs as if it were in front.
	"disable-background-timer-throttling", "disable-backgrounding-occluded-windows", "disable-renderer-backgrounding",
	"disable-hang-monitor", "disable-ipc-flooding-protection",
	"js-flags=--max-old-space-size=512",

	"disable-features=" + strings.Join([]string{
		"IsolateSandboxedIframes", "MediaRouter", "WebRtcHideLocalIpsWithMdns", "Prerender2", "HttpsUpgrades", "Translate", "OptimizationHints",
		// One page follows another in the same process.
		"BackForwardCache", "RenderDocument", "ProactivelySwapBrowsingInstance", "SpareRendererForSitePerProcess", "PaintHolding",
		// Each window would build these parts of its toolbar as web pages, which nobody sees.
		"WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "InitialWebUI", "WebUIReloadButton", "PreloadTopChromeWebUI",
	}, ","),
}

// A process is one run of the browser's program.
type process struct {
	ctx     context.Context // chromedp's; it ends when the browser does
	cancel  context.CancelFunc
	browser *chromedp.Browser
	socket  string
	cookies cookieStore

	mu   sync.Mutex
	idle []*tab
}

// start gives up when caller ends. The process that it returns outlives caller.
func start(caller context.Context, path string, tabMemory int) (*process, error) {
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path)}
	for _, flag := range flags {
		if name, value, valued := strings.Cut(flag, "="); valued {
			options = append(options, chromedp.Flag(name, value))
		} else {
			options = append(options, chromedp.Flag(name, true))
		}
	}
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {})) // it ends with the allocator
	defer time.AfterFunc(startLimit, cancel).Stop()
	defer context.AfterFunc(caller, cancel)()
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "deny"})
	if err != nil {
		cancel()
		return nil, errors.New(err.Error()) // it may wrap context.Canceled, which would pass for the caller's own
	}
	p := &process{ctx: ctx, cancel: cancel, browser: chromedp.FromContext(ctx).Browser}
	p.socket, p.cookies = p.findSocket(), cookieStore{process: p, domains: map[string]*domainCookies{}}
	go p.limitMemory(tabMemory)
	return p, nil
}

// findSocket returns the socket that the browser keeps in a temporary folder of
// its own, if it has one. It leaves that behind when it is killed.
func (p *process) findSocket() (path string) {
	line, _ := cdp.Call(p.ctx, p.browser, browser.GetBrowserCommandLine, cdp.Empty{}) // none, if it has died
	for _, arg := range line.Arguments {
		if profile, ok := strings.CutPrefix(arg, "--user-data-dir="); ok {
			path, _ = os.Readlink(filepath.Join(profile, "SingletonSocket"))
		}
	}
	return path
}

func (p *process) stop() {
	if p.cancel(); p.socket == "" {
		return
	}
	dir := filepath.Dir(p.socket)
	for _, path := range []string{p.socket, filepath.Join(dir, "SingletonCookie"), dir} {
		_ = os.Remove(path) // the browser may have done so
	}
}

// dead asks the browser, since a tab can fail a moment before its loss is known.
func (p *process) dead() bool {
	ctx, cancel := context.WithTimeout(p.ctx, startLimit)
	defer cancel()
	_, err := cdp.Call(ctx, p.browser, browser.GetVersion, cdp.Empty{})
	return err != nil
}

// checkSelectors asks the browser, which alone knows what CSS it takes.
func (p *process) checkSelectors(ctx context.Context, selectors ...string) error {
	t, err := p.takeTab(ctx)
	if err != nil {
		return err
	}
	defer p.putTab(t, true)
	for _, selector := range selectors {
		if selector != "" && t.call(ctx, nil, "(s => { document.querySelector(s) })", selector) != nil {
			return fmt.Errorf("%q is not a CSS selector", selector)
		}
	}
	return nil
}

func (p *process) takeTab(ctx context.Context) (*tab, error) {
	p.mu.Lock()
	for len(p.idle) > 0 {
		t := p.idle[len(p.idle)-1]
		if p.idle = p.idle[:len(p.idle)-1]; t.ctx.Err() == nil {
			p.mu.Unlock()
			return t, nil
		}
	}
	p.mu.Unlock()
	return openTab(ctx, p.ctx)
}

func (p *process) putTab(t *tab, sound bool) {
	if t.pages++; !sound || t.pages > pagesPerTab {
		t.close(nil)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, t)
}

// limitMemory kills a tab that has grown too large, where /proc tells. The
// limit on the script heap leaves out buffers and the DOM.
func (p *process) limitMemory(limit int) {
	if _, err := os.Stat("/proc/self/statm"); err != nil {
		return
	}
	for tick := time.Tick(500 * time.Millisecond); p.ctx.Err() == nil; <-tick {
		all, _ := cdp.Call(p.ctx, p.browser, systeminfo.GetProcessInfo, cdp.Empty{}) // none, if the browser has died
		for _, info := range all.ProcessInfo {
			if info.Type != "renderer" || privateMemory(info.ID) <= limit || !isRenderer(info.ID) {
				continue
			}
			if renderer, err := os.FindProcess(int(info.ID)); err == nil {
				_ = renderer.Kill() // it may have just ended
			}
		}
	}
}

// isRenderer is for a browser in a container, whose process IDs may be others' here.
func isRenderer(pid int64) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // none, if it has ended
	return strings.Contains(string(line), "--type=renderer")
}

func privateMemory(pid int64) int {
	var size, resident, shared int
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared) // zero for a process that has ended
	return (resident - shared) * os.Getpagesize()
}
