package trap

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func TestPlain(t *testing.T) {
	for u, want := range map[string]string{
		"/a?utm_source=x&id=1&fbclid=2":  "/a?id=1",
		"/a;jsessionid=1;v=2?PHPSESSID=": "/a;v=2",
		"/(S(abc123))/a.aspx":            "/a.aspx",
		"/a?ref=main&sid=4":              "/a?ref=main&sid=4",
		"/a?gclid=1#/b":                  "/a#/b",
		"/a?":                            "/a?",
	} {
		if got := Plain("http://a.test" + u); got != "http://a.test"+want {
			t.Errorf("%s: got %s, want %s", u, got, want)
		}
	}
}

func TestLikeness(t *testing.T) {
	const lamp = `<nav>Home</nav><h1>Lamp</h1><a href="/a?x=1">more</a><img src=a.png>`
	keys := func(u, canonical, markup string) []uint64 {
		tree, _ := html.Parse(strings.NewReader(markup))
		if canonical != "" {
			canonical = "http://a.test" + canonical
		}
		return Likeness("http://a.test"+u, canonical, "title", HashContent([]byte(markup), tree))
	}
	for _, c := range []struct {
		u, canonical, markup string
		same                 bool
	}{
		{"/p?x=1", "", strings.Replace(lamp, "x=1", "x=2", 1) + "<script>t=1</script><!--2--><img width=1 src=p?3>", true},
		{"/p?x=1", "/p", strings.Replace(lamp, "a.png", "b.png", 1), false},
		{"/p?x=1", "/p", lamp + `<script type="application/ld+json">1</script>`, false},
		{"/p?page=2", "/p", lamp + "<aside>more</aside>", false},
		{"/p?ref=home", "/p", lamp + "12:00", true},
		{"/p?ref=home", "/p", lamp + "Another story", false},
		{"/p?sid=7", "/p", lamp + "7", false},
		{"/p?sid=7", "/p", lamp, true},
		{"/p?ref=home", "", lamp + "12:00", false},
		{"/sale/p", "/p", "<ol class=breadcrumb><li>Sale</ol>" + lamp + "<div id=related-products>Desk</div>", true},
		{"/sale/p", "/p", lamp + "Half price", false},
		{"/sale/p", "", lamp, false},
	} {
		original := keys("/p", "", lamp)
		if slices.ContainsFunc(keys(c.u, c.canonical, c.markup), func(key uint64) bool { return slices.Contains(original, key) }) != c.same {
			t.Errorf("%+v: it is otherwise", c)
		}
	}
	if keys("/?a", "", "<script>a</script>")[0] == keys("/?b", "", "<script>b</script>")[0] {
		t.Error("pages that are all script are alike")
	}
}

func TestActs(t *testing.T) {
	for want, links := range map[bool][][2]string{
		true: {
			{"/wiki?do=logout"}, {"/users/sign_out"}, {"/Account/LogOff"}, {"/index.php?title=Special:UserLogout"}, {"/wiki/Special:UserLogout"},
			{"/posts/7/delete/"}, {"/delete_user.php?id=1"}, {"/deleteUser"}, {"/?r=site%2Flogout"}, {"/p?action=edit"}, {"/cart?remove_item=3"},
			{"/wp-admin/"}, {"/wp-admin/post-new.php"}, {"/commit/1?style=split"}, {"/?setlang=de"},
			{"/p?_wpnonce=1"}, {"/posts/7/trash"}, {"/logout.html"}, {"/x", "Log out"}, {"/x", "» Sign out (ann)"}, {"/x/7", "Delete this post"},
		},
		false: {
			{"/sql-delete.html", "DELETE"}, {"/blog/how-to-delete-an-account", "How to delete an account"}, {"/blog/how-to-log-out"}, {"/search?q=delete"},
			{"/wp-admin/css/a.css"}, {"/wp-admin/admin-ajax.php"}, {"/shoes?style=split-toe"},
			{"/deleted"}, {"/shop/trash-cans"}, {"/catalog/outdoor"}, {"/layout"}, {"/stain-remover"}, {"/login"}, {"/?page=2", "Next"},
		},
	} {
		for _, link := range links {
			if Acts("http://a.test"+link[0], link[1]) != want {
				t.Errorf("%q: want %t", link, want)
			}
		}
	}
}
