package redistest

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// A Cluster is a Redis Cluster of three masters.
type Cluster struct{ Nodes []*Server }

// StartCluster starts a cluster and waits, about two seconds, until every node
// serves. It does not support TLS.
func StartCluster(t testing.TB, o Options) *Cluster {
	t.Helper()
	if o.TLS {
		t.Fatal("redistest: a cluster with TLS is not supported")
	}
	const nodes, slots = 3, 16384
	c := new(Cluster)
	for i := range nodes {
		node := start(t, o, true)
		commands := [][]any{
			{"cluster", "addslotsrange", i * slots / nodes, (i+1)*slots/nodes - 1},
			{"cluster", "set-config-epoch", i + 1},
		}
		for _, other := range c.Nodes {
			commands = append(commands, []any{"cluster", "meet", "127.0.0.1", other.port, other.busPort})
		}
		client := node.Client()
		for _, command := range commands {
			if err := client.Do(t.Context(), command...).Err(); err != nil {
				t.Fatalf("%v: %v", command, err)
			}
		}
		c.Nodes = append(c.Nodes, node)
	}
	for _, node := range c.Nodes {
		client := node.Client()
		if !eventually(func() bool { return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") }) {
			node.fail()
		}
	}
	return c
}

// URL returns the URL of the first node.
func (c *Cluster) URL() string { return c.Nodes[0].URL() }

// Client returns a new client, which is closed when the test ends.
func (c *Cluster) Client() *redis.ClusterClient {
	first := c.Nodes[0]
	client := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{first.Addr}, Password: first.options.Password,
		ContextTimeoutEnabled: true, DialerRetries: 1,
	})
	first.t.Cleanup(func() { _ = client.Close() })
	return client
}
