package credentials

import (
	"net/http"
	"strings"
	"testing"

	"github.com/autothrottle/autothrottle/internal/engine/scope"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

func TestWhatARequestMayCarry(t *testing.T) {
	own := http.Header{"X-Own": {"1"}, "Accept-Language": {"de"}}
	k := New(Options{
		Scope: scope.New(scope.Options{Starts: []string{"https://a.test/"}}), Typed: []string{"https://ann:pw@a.test/"},
		Header: http.Header{"X-Key": {"1"}}, HostHeaders: map[string]http.Header{"a.test": own, "api.test": own},
		Cookies: []*http.Cookie{{Domain: "a.test", Name: "a", Value: "1"}, {Domain: "mail.test", Name: "m", Value: "1"}},
	})
	link := func(u string) *task.Task { return &task.Task{URL: u} }
	from := func(initiator, u string) *task.Task {
		return &task.Task{Kind: task.Errand, URL: u, Waiter: &task.Waiter{Initiator: initiator}}
	}
	for name, c := range map[string]struct {
		task *task.Task
		want string
	}{
		"start origin":               {link("https://a.test/x"), "Authorization X-Key Accept-Language X-Own Cookie"},
		"another port":               {link("https://a.test:8443/"), "Accept-Language Cookie"},
		"plain http":                 {link("http://a.test/"), "Accept-Language Cookie"},
		"another host":               {link("https://api.test/"), "Accept-Language X-Own"},
		"another host in the clear":  {link("http://api.test/"), "Accept-Language"},
		"a link to another site":     {link("https://mail.test/"), "Cookie"},
		"an image on another site":   {&task.Task{URL: "https://mail.test/", Detail: task.Detail{Asset: 1}}, ""},
		"the page's own request":     {from("https://a.test", "https://a.test/api"), "Authorization X-Key Accept-Language X-Own"},
		"the page's to another host": {from("https://a.test", "https://api.test/"), "Accept-Language X-Own"},
		"a frame's to its own host":  {from("https://api.test", "https://api.test/"), "Accept-Language X-Own"},
		"a stranger's frame":         {from("https://ad.test", "https://a.test/api"), ""},
		"an unknown document":        {from("", "https://a.test/api"), ""},
	} {
		var names []string
		for _, f := range k.Fields(nil, c.task) {
			names = append(names, f.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestPasswordRoute(t *testing.T) {
	for target, allowed := range map[string]bool{
		"https://id.a.co.uk/in": true, "http://www.a.co.uk/in": false, "https://b.co.uk/in": false, "https://a.co.uk.b.test/in": false,
	} {
		if err := CheckPasswordRoute("https://www.a.co.uk/", target); (err == nil) != allowed {
			t.Errorf("%s: %v", target, err)
		}
	}
}
