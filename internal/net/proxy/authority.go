package proxy

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

const (
	authorityLife = 10 * 365 * 24 * time.Hour
	// A host's certificate is used for a day, and is valid for longer on both sides for clients whose clocks are off.
	leafUse, clockSkew = 24 * time.Hour, 7 * 24 * time.Hour
	maxLeaves          = 4096
)

// An Authority signs the certificates that the proxy shows to its clients.
type Authority struct {
	root    *x509.Certificate
	key     crypto.PrivateKey
	leafKey *ecdsa.PrivateKey // of every host

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
	expiry time.Time // of all the leaves
}

// NewAuthority returns an authority whose key exists only in memory.
func NewAuthority() (*Authority, error) {
	pair, err := newRoot()
	if err != nil {
		return nil, err
	}
	return parseAuthority(pair)
}

// OpenAuthority returns the authority kept in the file at path, which it makes
// if need be. Only its owner may be able to read the file.
func OpenAuthority(path string) (*Authority, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = saveRoot(path); err == nil {
			info, err = os.Stat(path)
		}
	}
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		return nil, fmt.Errorf("other users have access to the key in %s: use chmod 600, or delete it for a new one", path)
	}
	pair, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	a, err := parseAuthority(pair)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; delete it for a new one", path, err)
	}
	return a, nil
}

func saveRoot(path string) error {
	pair, err := newRoot()
	if err != nil {
		return err
	}
	// A link fails if the name is taken, so proxies that start together agree on one key.
	if err := writeWhole(path, pair, 0o600, os.Link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// writeWhole gives data its name only once it is complete.
func writeWhole(path string, data []byte, mode fs.FileMode, name func(from, to string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return name(file.Name(), path)
}

// newRoot returns a certificate and its key, in PEM.
func newRoot() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// Clients look an issuer up by name, and may trust several of ours at once.
		Subject:   pkix.Name{CommonName: "autothrottle proxy " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: time.Now().Add(authorityLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return append(certificatePEM(certificate), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), err
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func parseAuthority(pair []byte) (*Authority, error) {
	parsed, err := tls.X509KeyPair(pair, pair)
	if err != nil {
		return nil, err
	}
	if !parsed.Leaf.IsCA || time.Now().After(parsed.Leaf.NotAfter) {
		return nil, errors.New("the certificate has expired, or is not an authority's")
	}
	leafKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	return &Authority{root: parsed.Leaf, key: parsed.PrivateKey, leafKey: leafKey}, err
}

// SPKI is the hash of the public key, as Chromium's --ignore-certificate-errors-spki-list takes it.
func (a *Authority) SPKI() string {
	hash := sha256.Sum256(a.root.RawSubjectPublicKeyInfo)
	return base64.StdEncoding.EncodeToString(hash[:])
}

func (a *Authority) certificate(host string) (*tls.Certificate, error) {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now().Round(0) // the wall clock, which runs on while the machine sleeps
	if now.After(a.expiry) || len(a.leaves) >= maxLeaves {
		a.leaves, a.expiry = map[string]*tls.Certificate{}, now.Add(leafUse)
	}
	if leaf := a.leaves[host]; leaf != nil {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"autothrottle proxy"}},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(leafUse + clockSkew),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.root, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	// Chromium looks for the SPKI only among the certificates that it is shown.
	a.leaves[host] = &tls.Certificate{Certificate: [][]byte{der, a.root.Raw}, PrivateKey: a.leafKey}
	return a.leaves[host], nil
}
