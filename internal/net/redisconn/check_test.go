package redisconn

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/internal/net/redistest"
)

func start(t *testing.T, rawURL string, use Use) error {
	t.Helper()
	s := mustParse(t, rawURL)
	client, err := s.Connect(t.Context())
	if err != nil {
		return err
	}
	defer client.Close()
	return s.Check(t.Context(), client, use)
}

func TestUsesListTheScriptsCommands(t *testing.T) {
	for scripts, use := range map[string]Use{"../../../redisgate/*.lua": Pacing, "../../../redisjob/lua/*.lua": Job} {
		called := []string{"DEL"} // by the check itself
		files, _ := filepath.Glob(scripts)
		for _, file := range files {
			text, _ := os.ReadFile(file)
			for _, match := range regexp.MustCompile(`redis\.call\('(\w+)'`).FindAllSubmatch(text, -1) {
				called = append(called, string(match[1]))
			}
		}
		slices.Sort(called)
		if want := strings.Join(slices.Compact(called), " "); use.Commands != want {
			t.Errorf("%s call\n%s, not\n%s", scripts, want, use.Commands)
		}
	}
}

func TestServersThatCannotShareAreRefused(t *testing.T) {
	master, replica := redistest.Start(t, redistest.Options{}), redistest.Start(t, redistest.Options{})
	sentinel := redistest.Start(t, redistest.Options{SentinelOf: master})
	host, port, _ := net.SplitHostPort(master.Addr)
	if err := replica.Client().Do(t.Context(), "replicaof", host, port).Err(); err != nil {
		t.Fatal(err)
	}
	user := func(name string, rules ...any) string {
		if err := master.Client().Do(t.Context(), append([]any{"acl", "setuser", name, "on", ">pw", "+@all"}, rules...)...).Err(); err != nil {
			t.Fatal(err)
		}
		return "redis://" + name + ":pw@" + master.Addr
	}
	for rawURL, want := range map[string]string{
		redistest.Start(t, redistest.Options{Without: "TIME"}).URL(): "does not allow TIME;",
		master.URL():                          "",
		user("enough", "~autothrottle:*"):     "",
		sentinel.URL() + "?master_name=main":  "",
		sentinel.URL() + "?master_name=other": `no master named "other"`,
		sentinel.URL():                        "it is a Sentinel",
		replica.URL():                         "read-only replica",
		user("a", "~*", "-time", "-hset"):     "does not allow HSET, TIME;",
		user("b", "~*", "-@scripting"):        "must allow EVAL",
		user("c", "~other:*"):                 "keys that begin with",
	} {
		for _, use := range []Use{Pacing, Job} {
			if err := start(t, rawURL, use); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: error %v, want %q", rawURL, err, want)
			}
		}
	}
	if keys := master.Client().Keys(t.Context(), "*").Val(); len(keys) > 0 {
		t.Errorf("the check left %q", keys)
	}
}
