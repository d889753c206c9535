package output

import (
	"bufio"
	"bytes"
	"crypto/sha1" //nolint:gosec // the digest that archive tools index by; it guards nothing
	"encoding/base32"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"

	"github.com/autothrottle/autothrottle/crawl"
)

const (
	warcVersion        = "WARC/1.1"
	warcRecordEnd      = "\r\n\r\n"
	notModifiedProfile = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
)

// archivedHeaders are the request headers that an archive keeps. Archives get
// shared, and any other header may hold a credential.
var archivedHeaders = []string{
	"Host", "User-Agent", "Accept", "Accept-Encoding", "Accept-Language",
	"Content-Type", "Content-Length", "If-Modified-Since", "If-None-Match",
}

// warcFormat writes WARC 1.1. Compressed, each record is a gzip member of its
// own, so that readers can seek to it.
type warcFormat struct {
	software string
	zip      *gzip.Writer // nil for no compression
	out      bytes.Buffer
}

func newWARCFormat(name, software string) *warcFormat {
	f := &warcFormat{software: software}
	if strings.HasSuffix(strings.ToLower(name), ".gz") {
		f.zip = gzip.NewWriter(nil)
	}
	return f
}

func (f *warcFormat) layout() string {
	if f.zip != nil {
		return "compressed WARC"
	}
	return "WARC"
}

func (f *warcFormat) header() []byte {
	f.out.Reset()
	info := "software: " + f.software + "\r\nformat: WARC File Format 1.1\r\n"
	f.record("warcinfo", recordID(), time.Now(), []warcField{{"Content-Type", "application/warc-fields"}}, []byte(info), nil)
	return f.out.Bytes()
}

type warcField struct{ name, value string }

// exchange returns a response record, or a revisit record for a 304, and its
// request record. The result is valid until the next call.
func (f *warcFormat) exchange(x *crawl.Exchange) []byte {
	f.out.Reset()
	target, id := warcField{"WARC-Target-URI", x.URL}, recordID()
	fields := []warcField{target}
	if x.Address.IsValid() {
		fields = append(fields, warcField{"WARC-IP-Address", x.Address.WithZone("").String()})
	}
	if original := x.Original; original != nil {
		// Its block is empty, or replay tools would serve the 304 in place of the page.
		f.record("revisit", id, x.Time, append(fields,
			warcField{"WARC-Profile", notModifiedProfile}, warcField{"WARC-Refers-To-Target-URI", x.URL},
			warcField{"WARC-Refers-To-Date", warcDate(original.Time)}, warcField{"WARC-Payload-Digest", labelled(original.SHA1)}), nil, nil)
	} else {
		f.record("response", id, x.Time, append(fields,
			warcField{"Content-Type", "application/http;msgtype=response"}, warcField{"WARC-Payload-Digest", digest(nil, x.Body)}), responseHead(x), x.Body)
	}

	fields = []warcField{target, {"Content-Type", "application/http;msgtype=request"}, {"WARC-Concurrent-To", id}}
	f.record("request", recordID(), x.Time, fields, requestHead(x), x.RequestBody)
	return f.out.Bytes()
}

// record adds a record, whose block is head and then body, to f.out. Writing
// to memory cannot fail.
func (f *warcFormat) record(kind, id string, date time.Time, fields []warcField, head, body []byte) {
	var w io.Writer = &f.out
	if f.zip != nil {
		f.zip.Reset(&f.out)
		defer func() { _ = f.zip.Close() }()
		w = f.zip
	}
	header := fmt.Appendf(nil, "%s\r\nWARC-Type: %s\r\nWARC-Record-ID: %s\r\nWARC-Date: %s\r\n",
		warcVersion, kind, id, warcDate(date))
	for _, field := range fields {
		header = fmt.Appendf(header, "%s: %s\r\n", field.name, field.value)
	}
	header = fmt.Appendf(header, "WARC-Block-Digest: %s\r\nContent-Length: %d\r\n\r\n", digest(head, body), len(head)+len(body))
	for _, part := range [][]byte{header, head, body, []byte(warcRecordEnd)} {
		_, _ = w.Write(part)
	}
}

// responseHead spells HTTP/2 answers as HTTP/1.1, which is all that replay tools read.
func responseHead(x *crawl.Exchange) []byte {
	proto := x.Proto
	if proto != "HTTP/1.0" {
		proto = "HTTP/1.1"
	}
	header := x.Header
	if x.Private {
		header = withoutCookieValues(header)
	}
	return httpHead(fmt.Sprintf("%s %03d %s", proto, x.Status, http.StatusText(x.Status)), header)
}

func withoutCookieValues(header http.Header) http.Header {
	header = header.Clone()
	for i, line := range header["Set-Cookie"] {
		end := strings.IndexByte(line+";", ';')
		header["Set-Cookie"][i] = line[:strings.IndexByte(line[:end], '=')+1] + line[end:]
	}
	return header
}

func requestHead(x *crawl.Exchange) []byte {
	target := x.URL
	if u, err := url.Parse(x.URL); err == nil {
		target = u.RequestURI()
	}
	kept := http.Header{}
	for _, name := range archivedHeaders {
		kept[name] = x.RequestHeader[name]
	}
	return httpHead(x.Method+" "+target+" HTTP/1.1", kept)
}

func httpHead(firstLine string, header http.Header) []byte {
	head := bytes.NewBufferString(firstLine + "\r\n")
	_ = header.Write(head)
	return append(head.Bytes(), "\r\n"...)
}

func digest(head, body []byte) string {
	h := sha1.New() //nolint:gosec // see the import
	h.Write(head)
	h.Write(body)
	return labelled(h.Sum(nil))
}

func labelled(sha1Sum []byte) string { return "sha1:" + base32.StdEncoding.EncodeToString(sha1Sum) }

func warcDate(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func recordID() string { return "<" + uuid.New().URN() + ">" }

func (f *warcFormat) wholeRecords(r *io.SectionReader) (int64, string, error) {
	in := bufio.NewReaderSize(r, bufferSize)
	var member gzip.Reader
	var whole int64
	for whole < r.Size() {
		var err error
		if f.zip == nil {
			err = skipWARCRecord(in)
		} else if err = member.Reset(in); err == nil {
			member.Multistream(false)
			_, err = io.Copy(io.Discard, &member)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			if whole > 0 {
				break
			}
			err = errors.New("no whole record")
		}
		if err != nil {
			return 0, "", fmt.Errorf("at byte %d: %w", whole, err)
		}
		read, _ := r.Seek(0, io.SeekCurrent) // cannot fail
		whole = read - int64(in.Buffered())
	}
	return whole, "", nil
}

func skipWARCRecord(in *bufio.Reader) error {
	version, err := in.ReadSlice('\n')
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(version, []byte("WARC/")) {
		return errors.New("no record begins there")
	}
	header, err := textproto.NewReader(in).ReadMIMEHeader()
	if _, atEnd := in.Peek(1); atEnd != nil {
		return atEnd
	}
	if err != nil {
		return err
	}
	length, err := strconv.ParseUint(header.Get("Content-Length"), 10, 62)
	if err != nil {
		return errors.New("the record has no length")
	}
	_, err = io.CopyN(io.Discard, in, int64(length)+int64(len(warcRecordEnd)))
	return err
}
