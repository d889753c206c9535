package output

import (
	"crypto/sha1"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nlnwa/gowarc/v3"

	"github.com/autothrottle/autothrottle/crawl"
)

func exchange(status int, body string) *crawl.Exchange {
	return &crawl.Exchange{
		Time: time.Unix(1e9, 0), Address: netip.MustParseAddr("192.0.2.1"), Method: http.MethodGet, URL: "https://a.test/a%20b?q=1",
		RequestHeader: http.Header{"Host": {"a.test"}, "Cookie": {"secret"}, "Authorization": {"secret"}, "X-Api-Key": {"secret"}},
		Proto:         "HTTP/2.0", Status: status, Header: http.Header{"Content-Type": {"text/html"}}, Body: []byte(body),
	}
}

// validate reads an archive strictly, and returns its records' types and blocks.
func validate(t *testing.T, path string) (types, blocks []string) {
	t.Helper()
	reader := must(gowarc.NewWarcFileReader(path, 0, gowarc.WithStrictValidation()))
	defer reader.Close()
	for record, err := range reader.Records() {
		if err != nil || len(record.Validation) > 0 {
			t.Fatalf("record %d: %v %v", len(types), err, record.Validation)
		}
		if version := record.WarcRecord.Version(); version != gowarc.V1_1 {
			t.Errorf("version %v", version)
		}
		types = append(types, record.WarcRecord.Type().String())
		blocks = append(blocks, string(must(io.ReadAll(must(record.WarcRecord.Block().RawBytes())))))
		check(record.Close())
	}
	return types, blocks
}

func archive(o destinations, mark []byte, exchanges ...*crawl.Exchange) []byte {
	w := must(openWriter(o, mark))
	check(w.writeRecord(new(page("/"))))
	for _, x := range exchanges {
		check(w.writeExchange(x))
	}
	mark = must(w.checkpoint())
	check(w.close())
	return mark
}

func TestArchivesPassStrictValidation(t *testing.T) {
	for _, name := range []string{"a.warc", "a.warc.gz"} {
		o := destinations{stdout: io.Discard, warc: filepath.Join(t.TempDir(), name), software: "test"}
		first, again := exchange(200, "\x00\r\n\r\nWARC/1.1\r\n"), exchange(304, "")
		sum := sha1.Sum(first.Body)
		again.Time, again.Original = first.Time.Add(time.Hour), &crawl.Capture{Time: first.Time, SHA1: sum[:]}
		archive(o, nil, first, again, exchange(522, ""))
		types, blocks := validate(t, o.warc)
		if want := []string{"warcinfo", "response", "request", "revisit", "request", "response", "request"}; !slices.Equal(types, want) {
			t.Fatalf("%s holds %v, want %v", name, types, want)
		}
		if want := "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n\x00\r\n\r\nWARC/1.1\r\n"; blocks[1] != want {
			t.Errorf("response %q, want %q", blocks[1], want)
		}
		if text := read(o.warc); blocks[3] != "" || name == "a.warc" &&
			(strings.Count(text, "Payload-Digest: "+labelled(sum[:])) != 2 || strings.Count(text, "Date: 2001-09-09T01:46:40.000Z") != 5) {
			t.Errorf("the revisit does not stand for the response: %q", text)
		}
		if want := "GET /a%20b?q=1 HTTP/1.1\r\nHost: a.test\r\n\r\n"; blocks[2] != want {
			t.Errorf("request %q, want %q", blocks[2], want)
		}
	}
}

func TestATornArchiveIsMended(t *testing.T) {
	for _, name := range []string{"a.warc", "a.warc.gz"} {
		o := destinations{stdout: io.Discard, warc: filepath.Join(t.TempDir(), name), software: "test", shared: true}
		mark := archive(o, nil, exchange(200, "first"))
		saved := read(o.warc)
		archive(o, mark, exchange(200, "second"))
		whole := read(o.warc)
		for end := len(saved); end < len(whole); end += 7 {
			for _, resume := range [][]byte{mark, nil} {
				check(os.WriteFile(o.warc, []byte(whole[:end]), 0o600))
				w := must(openWriter(o, resume))
				check(errors.Join(w.writeExchange(exchange(200, "third")), w.close()))
				_, blocks := validate(t, o.warc)
				if !strings.HasPrefix(read(o.warc), saved) || !strings.HasSuffix(blocks[len(blocks)-2], "third") || resume != nil && len(blocks) != 5 {
					t.Fatalf("%s cut at %d holds %q", name, end, blocks)
				}
			}
		}
	}
}

func TestOnlyAnArchiveIsAddedTo(t *testing.T) {
	for _, name := range []string{"a.warc", "a.warc.gz"} {
		for _, content := range []string{"short", "somebody's own\nfile\n"} {
			o := destinations{stdout: io.Discard, warc: filepath.Join(t.TempDir(), name), shared: true}
			check(os.WriteFile(o.warc, []byte(content), 0o600))
			if _, err := openWriter(o, nil); err == nil || read(o.warc) != content {
				t.Errorf("%s: got %v, and the file holds %q", name, err, read(o.warc))
			}
		}
	}
}
