//go:build linux

package main

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A proxyProcess is a running proxy, ours or another.
type proxyProcess struct {
	cmd  *exec.Cmd
	addr string
}

// startProxy runs a proxy on a free port, for which PORT stands in args.
func (b *bench) startProxy(program string, args ...string) (*proxyProcess, error) {
	addr, err := freeAddress()
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(addr)
	args[slices.Index(args, "PORT")] = port
	p := &proxyProcess{exec.CommandContext(b.ctx, program, args...), addr}
	p.cmd.Stderr = os.Stderr
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	if err := awaitListener(addr); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

func (p *proxyProcess) stop() { _, _ = p.cmd.Process.Kill(), p.cmd.Wait() }

// cpu is read while the proxy runs, so that its start can be left out.
func (p *proxyProcess) cpu() time.Duration { return cpuOf(strconv.Itoa(p.cmd.Process.Pid)) }

func (p *proxyProcess) peakMB() int {
	return procNumber(strconv.Itoa(p.cmd.Process.Pid), "status", "VmHWM:", 0) * 1024 / 1e6
}

// load has each client, on a connection of its own, fetch target so many times.
func (p *proxyProcess) load(target string, clients, each int, http2 bool) error {
	var group errgroup.Group
	for range clients {
		group.Go(func() error {
			client := &http.Client{Transport: &http.Transport{
				Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: p.addr}), ForceAttemptHTTP2: http2,
				TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, // the proxy's own checks are what is measured
			}}
			defer client.CloseIdleConnections()
			for range each {
				resp, err := client.Get(target)
				if err != nil {
					return err
				}
				n, err := io.Copy(io.Discard, resp.Body)
				if resp.Body.Close(); err != nil || resp.StatusCode != http.StatusOK || n != proxiedPage {
					return errors.Join(fmt.Errorf("%s with %d bytes", resp.Status, n), err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

const proxiedPage = 30_000

// startOrigin serves one page over TLS, once before has returned.
func (b *bench) startOrigin(before func()) (server *httptest.Server, caFile string, err error) {
	page := []byte(strings.Repeat("x", proxiedPage))
	server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		before()
		w.Header().Set("Content-Length", fmt.Sprint(len(page)))
		_, _ = w.Write(page)
	}))
	caFile = filepath.Join(b.dir, "origin.pem")
	if err = os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		server.Close()
	}
	return server, caFile, err
}

func (b *bench) startOurProxy(caFile string, flags ...string) (*proxyProcess, error) {
	return b.startProxy(b.crawler, append([]string{"proxy", "--quiet", "--listen", "PORT", "--authority-dir", b.dir, "--ca-file", caFile}, flags...)...)
}

func (b *bench) proxy() error {
	const rounds, clients = 5, 8
	origin, caFile, err := b.startOrigin(func() {})
	if err != nil {
		return err
	}
	defer origin.Close()
	ours, err := b.startOurProxy(caFile, "--policy", "fixed")
	if err != nil {
		return err
	}
	defer ours.stop()
	theirs, err := b.startProxy("mitmdump", "--quiet", "--listen-host", "127.0.0.1", "--listen-port", "PORT",
		"--set", "confdir="+b.dir, "--set", "ssl_verify_upstream_trusted_ca="+caFile)
	if err != nil {
		return err
	}
	defer theirs.stop()

	var ratios []float64
	for range rounds {
		var rates [2]float64
		for i, p := range []*proxyProcess{ours, theirs} {
			each, before := []int{1500, 150}[i], p.cpu() // a second or two for either
			if err := p.load(origin.URL, clients, each, false); err != nil {
				return err
			}
			rates[i] = float64(clients*each) / (p.cpu() - before).Seconds()
			fmt.Printf("  %-20s %7.0f requests per CPU-second %5d MB\n", filepath.Base(p.cmd.Path), rates[i], p.peakMB())
		}
		ratios = append(ratios, rates[0]/rates[1])
	}
	slices.Sort(ratios)
	fmt.Printf("  %.1f times mitmproxy's requests per CPU-second (the median of %.1f)\n", ratios[rounds/2], ratios)
	return nil
}

func (b *bench) waiting() error {
	return errors.Join(b.waitingOver("HTTP/1.1", false), b.waitingOver("HTTP/2", true))
}

// waitingOver holds one request at the server until the proxy's metrics show all the others waiting.
func (b *bench) waitingOver(protocol string, http2 bool) error {
	const clients = 1000
	metrics, err := freeAddress()
	if err != nil {
		return err
	}
	var allWaited atomic.Bool
	origin, caFile, err := b.startOrigin(func() {
		for deadline := time.Now().Add(time.Minute); !allWaited.Load() && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
			if resp, err := http.Get("http://" + metrics + "/metrics"); err == nil {
				text, _ := io.ReadAll(resp.Body)
				resp.Body.Close()
				allWaited.Store(strings.Contains(string(text), fmt.Sprintf("\nautothrottle_queued_urls %d\n", clients)))
			}
		}
	})
	if err != nil {
		return err
	}
	defer origin.Close()
	p, err := b.startOurProxy(caFile, "--policy", "fixed", "--max-concurrency", "1", "--metrics", metrics)
	if err != nil {
		return err
	}
	defer p.stop()
	if err := p.load(origin.URL, clients+1, 1, http2); err != nil {
		return err
	}
	if !allWaited.Load() {
		return errors.New("the clients were never all waiting")
	}
	fmt.Printf("  %-20s %d waited at once and were served, in %d MB\n", protocol, clients, p.peakMB())
	return nil
}
