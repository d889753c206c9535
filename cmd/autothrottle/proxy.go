package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/autothrottle/autothrottle/internal/cli/metricshttp"
	"github.com/autothrottle/autothrottle/internal/net/proxy"
)

const (
	defaultProxyAddress = "127.0.0.1:8377"
	// The password is no flag, since other users can read a command line.
	passwordVariable = "AUTOTHROTTLE_PROXY_PASSWORD"
)

// A password is written into URLs as it is.
var validPassword = regexp.MustCompile(`^[\w.~-]{8,}$`)

type proxyOptions struct {
	relayOptions
	listen, upstream, authorityDir string
	allowPrivate                   bool
}

func newProxyCommand() *cobra.Command {
	o := new(proxyOptions)
	cmd := &cobra.Command{
		Use:   "proxy",
		Short: "Pace many programs together, as a lasting proxy or an API's gateway",
		Long: `Proxy paces the requests of every program that is pointed at it, and prints the variables to set.
To see the answers it ends its clients' TLS, with a certificate authority of its own that it
installs nowhere. With --upstream it is a gateway to one API, and needs no certificate.

Any address but loopback needs a password, in the variable ` + passwordVariable + `.`,
		Example: `  autothrottle proxy > proxy.env    # then, in another shell: . ./proxy.env
  autothrottle proxy --upstream https://api.example.com/v1 --listen 8400`,
		Args: usageArgs(cobra.NoArgs),
		RunE: o.run,
	}
	flagGroup(cmd, "Serving", func(f *pflag.FlagSet) {
		f.StringVar(&o.listen, "listen", "", "serve at `ADDR`; a bare port binds to loopback (default "+defaultProxyAddress+")")
		f.StringVar(&o.upstream, "upstream", "", "be a gateway, whose address stands for this base `URL`")
		f.StringVar(&o.authorityDir, "authority-dir", "", "keep the authority's key in `DIR` (default: in your configuration folder)")
		f.BoolVar(&o.allowPrivate, "allow-private", false, "let clients on other machines reach private addresses")
	})
	o.flags(cmd)
	return cmd
}

func (o *proxyOptions) run(cmd *cobra.Command, _ []string) error {
	r, err := o.newRelay(cmd)
	if err != nil {
		return err
	}
	r.endless = true
	if err = o.start(r); err == nil {
		stop := r.showTable()
		<-cmd.Context().Done()
		r.drain()
		stop()
		r.summarize()
	}
	return cmp.Or(err, r.close())
}

func (o *proxyOptions) start(r *relay) (err error) {
	c := &r.config
	if c.Upstream, err = parseUpstream(o.upstream); err != nil {
		return usageErrorf("--upstream: %w", err)
	}
	if c.Password = os.Getenv(passwordVariable); c.Password != "" && !validPassword.MatchString(c.Password) {
		return usageErrorf("%s must have 8 or more characters, of letters, digits and - _ . ~", passwordVariable)
	}
	listener, err := o.bind(r)
	if err != nil {
		return err
	}
	addr := listener.Addr().(*net.TCPAddr)
	c.PublicOnly = !addr.IP.IsLoopback() && !o.allowPrivate && c.Upstream == nil
	address := addr.String()
	if name, err := os.Hostname(); err == nil && addr.IP.IsUnspecified() {
		address = net.JoinHostPort(name, strconv.Itoa(addr.Port))
	}

	describe := o.asProxy
	if c.Upstream != nil {
		describe = asGateway
	}
	message, output, err := describe(c, address)
	if err == nil {
		err = r.start(listener)
	}
	if err != nil {
		return err
	}
	r.reloadOnHangUp()
	if !o.quiet {
		r.display.Println(message)
	}
	_, _ = fmt.Fprint(r.cmd.OutOrStdout(), output) // a service may have no output to write to
	return nil
}

func (o *proxyOptions) bind(r *relay) (net.Listener, error) {
	address, err := metricshttp.Address(cmp.Or(o.listen, defaultProxyAddress))
	if err != nil {
		return nil, usageErrorf("--listen: %w", err)
	}
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, usageErrorf("--listen: %w", err)
	}
	if !addr.IP.IsLoopback() && r.config.Password == "" {
		return nil, usageErrorf("--listen: other machines can reach %s, so it needs a password in %s", address, passwordVariable)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil && o.listen == "" {
		r.display.Println("warning: " + address + " is taken, so this proxy has another port; --listen chooses one that lasts")
		listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: addr.IP})
	}
	return listener, prefixed("--listen", err)
}

// asProxy opens the authority, and returns the variables as lines for a shell.
func (o *proxyOptions) asProxy(c *proxy.Config, address string) (message, output string, err error) {
	dir := o.authorityDir
	if dir == "" {
		if dir, err = os.UserConfigDir(); err != nil {
			return "", "", fmt.Errorf("%w; use --authority-dir", err)
		}
		dir = filepath.Join(dir, "autothrottle", "proxy")
	}
	if c.Authority, err = proxy.OpenAuthority(filepath.Join(dir, "authority-key.pem")); err != nil {
		return "", "", err
	}
	proxyURL := "http://" + address
	variables, err := c.Authority.Environment(proxyURL, dir)
	for _, v := range variables {
		value := shellWord(v.Value)
		if v.Value == proxyURL && c.Password != "" { // the output may go to a log
			value = "http://autothrottle:$" + passwordVariable + "@" + shellWord(address)
		}
		output += "export " + v.Name + "=" + value + "\n"
	}
	return "Pacing at " + proxyURL + ", for the programs that have these variables:", output, err
}

func asGateway(c *proxy.Config, address string) (message, output string, err error) {
	if c.Password != "" {
		address += "/$" + passwordVariable
	}
	return "Pacing a gateway. In place of the API's base URL, use this one:", "http://" + address + "\n", nil
}

func parseUpstream(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil //nolint:nilnil // it is no gateway
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("it must be an http or https URL, such as https://api.example.com/v1")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("a base URL has no password, query or fragment; the clients send their own")
	}
	return u, nil
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
