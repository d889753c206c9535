package output

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
)

func TestOrdinaryURLsGetReadablePaths(t *testing.T) {
	hash := regexp.MustCompile(`~[a-z2-7]{16}`)
	for url, want := range map[string]string{
		"https://a.test/":                 "a.test/index.md",
		"https://a.test/docs/":            "a.test/docs/index.md",
		"https://a.test/docs/intro.html":  "a.test/docs/intro.html.md",
		"http://a.test/docs":              "a.test_80/docs.md",
		"http://127.0.0.1:8080/a":         "127.0.0.1_8080/a.md",
		"https://a.test/java/String.html": "a.test/java/String.html~HASH.md",
		"https://a.test/list?page=2":      "a.test/list_page=2~HASH.md",
		"https://a.test/caf%C3%A9":        "a.test/café~HASH.md",
		"https://a.test/nul.html":         "a.test/_nul.html~HASH.md",
	} {
		if got := hash.ReplaceAllString(treePath(url), "~HASH"); got != want {
			t.Errorf("%s is saved as %s, want %s", url, got, want)
		}
	}
}

func TestDownloadsKeepTheirExtensions(t *testing.T) {
	hash := regexp.MustCompile(`~[a-z2-7]{16}`)
	for target, want := range map[string]string{
		"3.11/sheet.pdf": "3.11/sheet.pdf", "Go.tar.gz": "Go~HASH.tar.gz", "s.css?v=2": "s_v=2~HASH.css",
		"docs": "docs~HASH.html", "docs/": "docs/index~HASH.html", "node.js/a.7z": "node.js~HASH/a.7z",
	} {
		if got := hash.ReplaceAllString(downloadPath("https://a.test/"+target, "Text/HTML; charset=utf-8"), "~HASH"); got != "a.test/"+want {
			t.Errorf("%s is kept as %s, want %s", target, got, want)
		}
	}
}

func TestNoTwoURLsShareAPath(t *testing.T) {
	wantDistinctPaths(t, treePath)
	wantDistinctPaths(t, func(url string) string { return downloadPath(url, "text/markdown") })
}

func wantDistinctPaths(t *testing.T, pathOf func(url string) string) {
	t.Helper()
	long := strings.Repeat("x", 300)
	parts := []string{"", "a", "A", "a.", "a.md", "A.MD", "index", "index.md", "..", "%2e%2e", "a%2Fb", `..\b`, "a?", "a?b/c", "%C3%A9", "e%CC%81",
		"%00", "con", long, long + "y", strings.Repeat("deep/", 200), safeName("A", true)}
	owners := map[string]string{} // of files, by path as a file system that ignores case sees it
	folders := map[string]bool{}
	for _, origin := range []string{"https://a", "http://a", "https://a_80", "http://a:81", "https://a:81", "https://a.", "http://[::1]", "https://.."} {
		for _, first := range parts {
			for _, second := range parts {
				for _, url := range []string{origin + "/" + first, origin + "/" + first + "/" + second} {
					name := strings.ToLower(norm.NFC.String(pathOf(url)))
					if owner, taken := owners[name]; taken && owner != url {
						t.Fatalf("%s and %s share %s", owner, url, name)
					}
					owners[name] = url
					if !filepath.IsLocal(name) || path.Clean(name) != name || len(name) > 900 || len(path.Base(name)) > 200 {
						t.Fatalf("%s is saved as %s", url, name)
					}
					for dir := path.Dir(name); dir != "." && !folders[dir]; dir = path.Dir(dir) {
						folders[dir] = true
					}
				}
			}
		}
	}
	for name, url := range owners {
		if folders[name] {
			t.Errorf("the file of %s is also a folder: %s", url, name)
		}
	}
}

func TestSaveReplacesAFileAndStaysInside(t *testing.T) {
	dir, outside := filepath.Join(t.TempDir(), "new"), t.TempDir()
	tree := must(openTree(dir, savedFolder))
	defer tree.root.Close()
	must(tree.save("https://a.test/docs/a", "an older and longer text"))
	name := must(tree.save("https://a.test/docs/a", "new")).Name
	if got := read(filepath.Join(dir, name)); got != "new" || len(must(os.ReadDir(filepath.Join(dir, "a.test", "docs")))) != 1 {
		t.Errorf("%s holds %q, or is not alone", name, got)
	}

	if err := os.Symlink(outside, filepath.Join(dir, "b.test")); err != nil {
		t.Skip(err)
	}
	if _, err := tree.save("https://b.test/", "text"); err == nil || len(must(os.ReadDir(outside))) > 0 {
		t.Errorf("saving through a link that leaves the tree gave %v", err)
	}
}

func TestTwoWritersOfAFileDoNotMix(t *testing.T) {
	dir := t.TempDir()
	tree := must(openTree(dir, downloadFolder))
	defer tree.root.Close()
	slow, feed := io.Pipe()
	done := make(chan error)
	go func() { _, err := tree.write("a/f", slow); done <- err }()
	must(feed.Write([]byte("first ")))
	must(tree.write("a/f", strings.NewReader("second")))
	must(feed.Write([]byte("writer")))
	check(errors.Join(feed.Close(), <-done))
	if got := read(filepath.Join(dir, "a/f")); got != "first writer" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAFileAsItWasWrittenIsRemoved(t *testing.T) {
	dir := t.TempDir()
	tree := must(openTree(dir, savedFolder))
	defer tree.root.Close()
	ours, edited := must(tree.save("https://a.test/old/a", "text")), must(tree.save("https://a.test/b", "text"))
	check(os.WriteFile(filepath.Join(dir, edited.Name), []byte("mine"), 0o600))
	check(tree.remove(ours))
	if err := tree.remove(edited); !errors.Is(err, errNotOurs) || len(must(os.ReadDir(filepath.Join(dir, "a.test")))) != 1 {
		t.Errorf("got %v, or other than the edited file is left", err)
	}
}
