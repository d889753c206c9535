package proxy

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/net/http/httpproxy"
)

var (
	// curl and wget read only the lower-case http_proxy. Others prefer one case or the other.
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"}

	certificateVariables = []string{
		"SSL_CERT_FILE",       // OpenSSL, and so Python's ssl, httpx and aiohttp; Go
		"REQUESTS_CA_BUNDLE",  // requests
		"CURL_CA_BUNDLE",      // curl
		"GIT_SSL_CAINFO",      // git
		"NODE_EXTRA_CA_CERTS", // Node
	}

	// Where systems keep their authorities, from the list in crypto/x509.
	systemBundles = []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
	}
)

// A Variable is an environment variable.
type Variable struct{ Name, Value string }

// Environment returns the variables that send a program through the proxy at
// proxyURL, and writes the files that they name in dir.
func (a *Authority) Environment(proxyURL, dir string) ([]Variable, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	bundle, wgetrc := filepath.Join(dir, "certificates.pem"), filepath.Join(dir, "wgetrc")
	if err := writeWhole(bundle, a.bundle(), 0o644, os.Rename); err != nil {
		return nil, err
	}
	// A wget built with GnuTLS has no variable for certificates. This file replaces the system's, and not the user's.
	settings, _ := os.ReadFile(cmp.Or(os.Getenv("SYSTEM_WGETRC"), "/etc/wgetrc")) // there may be none
	if line := fmt.Appendf(nil, "\nca_certificate = %s\n", bundle); !bytes.HasSuffix(settings, line) {
		settings = append(settings, line...)
	}
	if err := writeWhole(wgetrc, settings, 0o600, os.Rename); err != nil {
		return nil, err
	}

	var variables []Variable
	for _, name := range proxyVariables {
		variables = append(variables, Variable{name, proxyURL})
	}
	for _, name := range certificateVariables {
		variables = append(variables, Variable{name, bundle})
	}
	return append(variables, Variable{"SYSTEM_WGETRC", wgetrc}, Variable{"NODE_USE_ENV_PROXY", "1"}, Variable{"AUTOTHROTTLE_SPKI", a.SPKI()}), nil
}

// bundle holds our certificate and those that were trusted before. The variables
// replace a program's own list, which it still needs for the hosts in NO_PROXY.
func (a *Authority) bundle() []byte {
	paths := slices.Clone(systemBundles)
	if os.Getenv("SSL_CERT_FILE") != "" {
		paths = nil // the user has replaced them
	}
	for _, name := range certificateVariables {
		paths = append(paths, os.Getenv(name))
	}
	bundle, seen := certificatePEM(a.root.Raw), map[string]bool{string(a.root.Raw): true}
	for _, path := range slices.Compact(paths) {
		data, _ := os.ReadFile(path) // most are missing
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				bundle, seen[string(block.Bytes)] = append(bundle, certificatePEM(block.Bytes)...), true
			}
		}
	}
	return bundle
}

// NextProxy returns the choice of proxy that this process's environment makes.
// It passes over one at own, as in a shell that has the variables of an earlier start.
// Go keeps loopback from any proxy; with evenLoopback, as in curl and Python, only a NO_PROXY does.
func NextProxy(own *net.TCPAddr, evenLoopback bool) (func(*url.URL) (*url.URL, error), error) {
	config := httpproxy.FromEnvironment()
	for name, address := range map[string]*string{"HTTP_PROXY": &config.HTTPProxy, "HTTPS_PROXY": &config.HTTPSProxy} {
		// curl and Python fall back on this one, and their traffic must not begin to go round it.
		if *address = cmp.Or(*address, os.Getenv("ALL_PROXY"), os.Getenv("all_proxy")); *address == "" {
			continue
		}
		next, _ := (&httpproxy.Config{HTTPProxy: *address}).ProxyFunc()(&url.URL{Scheme: "http", Host: "host"})
		if next == nil || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, next.Scheme) {
			return nil, fmt.Errorf("%s or ALL_PROXY is not the URL of an HTTP or SOCKS5 proxy", name)
		}
		if isOwn(next, own) {
			*address = ""
		}
	}
	choose := config.ProxyFunc()
	if evenLoopback && config.NoProxy == "" {
		return func(u *url.URL) (*url.URL, error) { return choose(&url.URL{Scheme: u.Scheme, Host: "host"}) }, nil
	}
	return choose, nil
}

func isOwn(u *url.URL, own *net.TCPAddr) bool {
	if u.Port() != fmt.Sprint(own.Port) {
		return false
	}
	ip := net.ParseIP(u.Hostname())
	name, _ := os.Hostname()
	return ip.Equal(own.IP) || u.Hostname() == "localhost" || own.IP.IsUnspecified() && (ip.IsLoopback() || u.Hostname() == name)
}
