package fetch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/autothrottle/autothrottle/internal/pace/outcome"
)

// readBuffer takes a header, or a small page, in one system call. The rest of a body is read past it, which spares a copy.
const readBuffer = 4 << 10

var errNotHTTP = errors.New("the response is not HTTP")

func (r *Response) exchangeHTTP1(req *Request) error {
	if r.reader == nil {
		r.reader = bufio.NewReaderSize(nil, readBuffer)
	}
	r.reader.Reset(r.conn.raw)
	r.setDeadline(r.deadline)

	r.scratch = appendRequest(r.scratch[:0], req)
	_, err := r.conn.raw.Write(r.scratch)
	written := time.Now()
	if err == nil {
		_, err = r.reader.Peek(1)
	} else if len(req.Body) > 0 {
		// A server may refuse a body and hang up before all of it is sent (RFC 9112, section 9.5).
		if answer, _ := r.reader.Peek(1); len(answer) > 0 {
			err = nil
		}
	}
	silent := err != nil
	if errors.Is(err, io.EOF) {
		err = outcome.ErrDropped
	}
	if err == nil {
		err = r.readHeader()
	}
	r.Latency = time.Since(written)

	// On a kept connection, rubbish is the tail of the last response, and 408
	// is how some servers hang up.
	if r.conn.wasReused() {
		if err == nil && r.Status == http.StatusRequestTimeout {
			return staleError{outcome.ErrDropped}
		}
		if silent || errors.Is(err, errNotHTTP) {
			return staleError{err}
		}
	}
	if err != nil {
		return err
	}
	return r.frameBody(req.Method)
}

func appendRequest(b []byte, req *Request) []byte {
	_, host, target := splitURL(req.URL)
	b = append(append(append(append(b, req.Method...), ' '), target...), " HTTP/1.1\r\n"...)
	for _, f := range req.Header {
		if f.Name == "Host" {
			host = f.Value
		}
	}
	b = appendField(b, "Host", host)
	for _, f := range req.Header {
		if f.Name != "Host" {
			b = appendField(b, f.Name, f.Value)
		}
	}
	if req.declaresLength() {
		b = appendField(b, "Content-Length", strconv.Itoa(len(req.Body)))
	}
	return append(append(b, "\r\n"...), req.Body...)
}

func (req *Request) declaresLength() bool {
	return len(req.Body) > 0 || req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch
}

// SentHeader returns the header that goes out with req.
func (req *Request) SentHeader() http.Header {
	h := make(http.Header, len(req.Header)+2)
	for _, f := range req.Header {
		h.Add(f.Name, f.Value)
	}
	if _, host, _ := splitURL(req.URL); h["Host"] == nil {
		h.Set("Host", host)
	}
	if req.declaresLength() {
		h.Set("Content-Length", strconv.Itoa(len(req.Body)))
	}
	return h
}

func appendField(b []byte, name, value string) []byte {
	return append(append(append(append(b, name...), ": "...), value...), "\r\n"...)
}

// readHeader reads up to the body of the final response, past any interim
// ones such as 103 Early Hints.
func (r *Response) readHeader() error {
	for room := MaxHeaderSize; ; {
		if start, _ := r.reader.Peek(5); len(start) == 5 && !bytes.EqualFold(start, []byte("HTTP/")) {
			if start[0] != '\r' && start[0] != '\n' {
				return errNotHTTP
			}
			if room--; room < 0 {
				return ErrHeaderTooLarge
			}
			_, _ = r.reader.Discard(1) // peeked above
			continue
		}
		block, err := r.readBlock(room)
		if err != nil {
			return err
		}
		room -= len(block)
		if err := r.parseHeader(string(block)); err != nil {
			return err
		}
		if r.Status >= 200 || r.Status == http.StatusSwitchingProtocols {
			return nil
		}
	}
}

// readBlock reads lines up to an empty one.
func (r *Response) readBlock(limit int) ([]byte, error) {
	r.scratch = r.scratch[:0]
	for lineStart := 0; ; {
		part, err := r.reader.ReadSlice('\n')
		r.scratch = append(r.scratch, part...)
		switch {
		case len(r.scratch) > limit:
			return nil, ErrHeaderTooLarge
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("response header cut short: %w", io.ErrUnexpectedEOF)
		case err != nil:
			return nil, err
		}
		if line := r.scratch[lineStart:]; len(line) == 1 || len(line) == 2 && line[0] == '\r' {
			return r.scratch, nil
		}
		lineStart = len(r.scratch)
	}
}

// parseHeader reads a status line and fields. Like a browser, it passes over
// a line that is no field.
func (r *Response) parseHeader(block string) error {
	line, block, _ := strings.Cut(block, "\n")
	proto, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	code, reason, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	status, err := strconv.Atoi(code)
	if err != nil || len(code) != 3 || status < 100 {
		return errNotHTTP
	}
	r.Status, r.Reason, r.Proto = status, reason, "HTTP/1.1"
	if strings.HasSuffix(proto, "/1.0") {
		r.Proto = "HTTP/1.0"
	}

	lines := strings.Count(block, "\n")
	r.Header = make(http.Header, min(lines, 64))
	values := make([]string, 0, lines) // backs the fields' one-element slices
	for block != "" {
		line, block = cutField(block)
		name, value, found := strings.Cut(line, ":")
		name = strings.TrimRight(name, " \t")
		if !found || !httpguts.ValidHeaderFieldName(name) {
			continue
		}
		name, value = http.CanonicalHeaderKey(name), textproto.TrimString(value)
		if !httpguts.ValidHeaderFieldValue(value) {
			value = blankControls(value)
		}
		if known := r.Header[name]; known != nil {
			r.Header[name] = append(known, value)
			continue
		}
		values = append(values, value)
		r.Header[name] = values[len(values)-1 : len(values) : len(values)]
	}
	return nil
}

// cutField returns the first line with the lines folded under it.
func cutField(block string) (field, rest string) {
	for end := 0; ; {
		n := strings.IndexByte(block[end:], '\n')
		if n < 0 {
			return block, ""
		}
		end += n + 1
		if end == len(block) || block[end] != ' ' && block[end] != '\t' {
			return block[:end-1], block[end:]
		}
	}
}

func blankControls(value string) string {
	b := []byte(value)
	for i, c := range b {
		if c < ' ' || c == 0x7f {
			b[i] = ' '
		}
	}
	return string(bytes.Trim(b, " "))
}

// frameBody decides where the body ends, by RFC 9112, section 6.3.
func (r *Response) frameBody(method string) error {
	connection := r.Header["Connection"]
	r.reusable = !httpguts.HeaderValuesContainsToken(connection, "close") && r.Status >= 200 &&
		(r.Proto == "HTTP/1.1" || httpguts.HeaderValuesContainsToken(connection, "keep-alive"))
	chunked, packing := transferCodings(r.Header["Transfer-Encoding"])
	delete(r.Header, "Transfer-Encoding")
	if len(packing) > 0 {
		// Raw stays in these codings, so it is for Decode to undo them.
		r.Header["Content-Encoding"] = append(r.Header["Content-Encoding"], packing...)
	}

	r.body, r.length = r.reader, -1
	switch {
	case method == http.MethodHead || r.Status < 200 || r.Status == http.StatusNoContent || r.Status == http.StatusNotModified:
		r.length = 0
	case chunked:
		// Whatever stands between us and the server may see another end.
		r.reusable = r.reusable && r.Proto == "HTTP/1.1" && r.Header["Content-Length"] == nil
		delete(r.Header, "Content-Length")
		r.body = &chunkedBody{response: r}
	case len(packing) > 0:
		delete(r.Header, "Content-Length")
		r.reusable = false
	default:
		var err error
		if r.length, err = contentLength(r.Header["Content-Length"]); err != nil {
			return err
		}
		if r.length < 0 {
			r.reusable = false
			break
		}
		r.limited = io.LimitedReader{R: r.reader, N: r.length}
		r.body = &r.limited
	}
	return nil
}

// transferCodings reads Transfer-Encoding. Like a browser, it passes over a
// name that means nothing, and takes "chunked" wherever it stands.
func transferCodings(values []string) (chunked bool, packing []string) {
	return httpguts.HeaderValuesContainsToken(values, "chunked"), knownCodings(values)
}

// contentLength returns -1 for a length that is absent or no number.
func contentLength(values []string) (int64, error) {
	length := int64(-1)
	for _, value := range values {
		for text := range strings.SplitSeq(value, ",") {
			n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
			if err != nil {
				continue
			}
			if length >= 0 && int64(n) != length {
				return 0, errors.New("conflicting Content-Length headers")
			}
			length = int64(n)
		}
	}
	return length, nil
}
