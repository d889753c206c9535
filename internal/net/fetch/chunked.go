package fetch

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
)

var errBadChunk = errors.New("malformed chunk")

// chunkedBody undoes the chunked transfer coding. Unlike net/http's reader, and
// like a browser, it takes lines that end in a bare line feed.
type chunkedBody struct {
	response *Response
	left     uint64 // of the present chunk
	begun    bool   // a line end stands before the next size
}

func (b *chunkedBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		if err := b.nextChunk(); err != nil {
			return 0, err
		}
	}
	n, err := b.response.reader.Read(p[:min(uint64(len(p)), b.left)])
	b.left -= uint64(n)
	return n, unexpected(err)
}

// nextChunk returns io.EOF after the last chunk and its trailer.
func (b *chunkedBody) nextChunk() error {
	if b.begun {
		if line, err := b.line(); err != nil {
			return err
		} else if len(line) > 0 {
			return errBadChunk
		}
	}
	b.begun = true
	line, err := b.line()
	if err != nil {
		return err
	}
	size, _, _ := bytes.Cut(line, []byte(";"))
	if b.left, err = strconv.ParseUint(string(bytes.TrimSpace(size)), 16, 64); err != nil {
		return errBadChunk
	}
	if b.left > 0 {
		return nil
	}
	if _, err := b.response.readBlock(MaxHeaderSize); err != nil {
		b.response.reusable = false // but the body is whole
	}
	return io.EOF
}

func (b *chunkedBody) line() ([]byte, error) {
	line, err := b.response.reader.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, errBadChunk
	}
	return bytes.TrimSpace(line), unexpected(err)
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
