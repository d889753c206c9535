// Package redisconn turns a Redis URL into a client. Nothing that it returns
// for printing holds a password, even when the URL is malformed.
package redisconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// connectTimeout bounds the first contact, so that a wrong address fails soon.
const connectTimeout = 10 * time.Second

// No error quotes the URL: in a malformed one, any part may be the password.
var (
	errScheme  = errors.New("the Redis URL must begin with redis:// or rediss://")
	errSyntax  = errors.New("the Redis URL is not of the form redis://[[USER]:PASSWORD@]HOST[:PORT][/DB]; percent-encode any / ? # % or space in the password")
	errOptions = errors.New("the Redis URL has a bad database number or option after its host")
)

// A Server is a Redis server, a cluster or the master of some Sentinels, not yet contacted.
type Server struct {
	options  *redis.Options         // of the host in the URL
	failover *redis.FailoverOptions // if that is a Sentinel
}

// Parse reads redis://[[USER]:PASSWORD@]HOST[:PORT][/DB][?OPTION=VALUE], or
// rediss:// for TLS. The options are those of [redis.ParseURL] or, if master_name
// is among them, of [redis.ParseFailoverURL].
func Parse(rawURL string) (Server, error) {
	rawURL = strings.TrimSpace(rawURL)
	scheme, rest, _ := strings.Cut(rawURL, "://")
	if !strings.EqualFold(scheme, "redis") && !strings.EqualFold(scheme, "rediss") {
		return Server{}, errScheme
	}
	// In user:12#ab@host, the head of the password would pass for a port.
	if end := strings.IndexAny(rest, "/?#"); end >= 0 && strings.Contains(rest[end:], "@") {
		return Server{}, errSyntax
	}
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" {
		return Server{}, errSyntax
	}
	if u.Query().Has("master_name") {
		return parseSentinel(rawURL)
	}
	o, err := redis.ParseURL(rawURL)
	if err != nil {
		return Server{}, errOptions
	}
	if _, set := u.User.Password(); !set { // as redis-cli reads PASSWORD@HOST
		o.Username, o.Password = "", o.Username
	}
	o.ContextTimeoutEnabled = true
	o.DialerRetries = cmp.Or(o.DialerRetries, 1) // each command is retried already
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return Server{options: o}, nil
}

func parseSentinel(rawURL string) (Server, error) {
	o, err := redis.ParseFailoverURL(rawURL)
	if err != nil || o.MasterName == "" || o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly {
		return Server{}, errOptions
	}
	o.ContextTimeoutEnabled, o.DialerRetries = true, cmp.Or(o.DialerRetries, 1)
	return Server{&redis.Options{Addr: o.SentinelAddrs[0], Password: o.Password, TLSConfig: o.TLSConfig}, o}, nil
}

// String returns the server's host and port.
func (s Server) String() string { return s.options.Addr }

// Connect returns a client once the server has answered. If the server is a
// node of a Redis Cluster, the client is for the whole cluster. Connect turns
// off go-redis's own log, which would write to standard error.
func (s Server) Connect(ctx context.Context) (redis.UniversalClient, error) {
	logging.Disable()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()

	var client *redis.Client
	if s.failover != nil {
		client = redis.NewFailoverClient(new(*s.failover))
	} else {
		client = redis.NewClient(new(*s.options))
	}
	clustered, err := isClusterNode(ctx, client)
	if err == nil && !clustered {
		return client, nil
	}
	_ = client.Close()
	if err != nil {
		return nil, s.explain(err)
	}
	return redis.NewClusterClient(clusterOptions(s.options)), nil
}

func isClusterNode(ctx context.Context, client *redis.Client) (bool, error) {
	if err := client.Ping(ctx).Err(); err != nil {
		return false, err
	}
	if client.Do(ctx, "sentinel", "masters").Err() == nil {
		return false, errors.New("it is a Sentinel: add ?master_name=NAME to the URL, where NAME is that of the master")
	}
	err := client.ClusterSlots(ctx).Err() //nolint:staticcheck // the cluster client needs this very command
	if _, declined := errors.AsType[redis.Error](err); declined {
		return false, nil
	}
	return err == nil, err
}

func (s Server) explain(err error) error {
	password := s.options.Password
	switch {
	case redis.IsAuthError(err) && s.failover != nil:
		return fmt.Errorf("the Sentinel at %s or its master refused the password: use redis://:SENTINELS@HOST?master_name=NAME&password=MASTERS", s)
	case errors.Is(err, redis.Nil) && s.failover != nil:
		return fmt.Errorf("the Sentinel at %s watches no master named %q", s, s.failover.MasterName)
	case redis.IsAuthError(err) && password == "":
		return fmt.Errorf("the Redis server at %s needs a password: use redis://:PASSWORD@HOST", s)
	case redis.IsAuthError(err):
		return fmt.Errorf("the Redis server at %s refused the user name or password", s)
	}
	// A server that does not know a command repeats its arguments, perhaps cut short.
	if _, replied := errors.AsType[redis.Error](err); replied {
		reply, _, _ := strings.Cut(err.Error(), ", with args")
		err = errors.New(reply)
	}
	return fmt.Errorf("cannot connect to Redis at %s: %w%s", s, err, s.schemeHint(err))
}

// schemeHint explains the signs of the wrong scheme: a plain server never
// answers a TLS handshake, and a TLS server hangs up on plain text.
func (s Server) schemeHint(err error) string {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	secure := s.options.TLSConfig != nil
	switch {
	case secure && (notTLS || errors.Is(err, context.DeadlineExceeded)):
		return "; if it does not use TLS, write redis://"
	case !secure && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)):
		return "; if it uses TLS, write rediss://"
	}
	return ""
}

func clusterOptions(o *redis.Options) *redis.ClusterOptions {
	return &redis.ClusterOptions{
		Addrs: []string{o.Addr}, Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig,
		Protocol: o.Protocol, ClientName: o.ClientName,
		MaxRetries: o.MaxRetries, MinRetryBackoff: o.MinRetryBackoff, MaxRetryBackoff: o.MaxRetryBackoff,
		DialTimeout: o.DialTimeout, DialerRetries: o.DialerRetries,
		ReadTimeout: o.ReadTimeout, WriteTimeout: o.WriteTimeout, ContextTimeoutEnabled: o.ContextTimeoutEnabled,
		PoolSize: o.PoolSize, PoolTimeout: o.PoolTimeout,
		MinIdleConns: o.MinIdleConns, MaxIdleConns: o.MaxIdleConns, MaxActiveConns: o.MaxActiveConns,
		ConnMaxIdleTime: o.ConnMaxIdleTime, ConnMaxLifetime: o.ConnMaxLifetime,
		MaintNotificationsConfig: o.MaintNotificationsConfig,
	}
}
