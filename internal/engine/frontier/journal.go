package frontier

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
)

// An op is one change in the journal: this byte, then two length-prefixed fields.
type op byte

const (
	opSee    op = 'S' // nothing, fingerprint
	opAdd    op = 'A' // key, entry
	opFinish op = 'F' // key, place
	opPut    op = 'P' // record name, value
	opMark   op = 'M' // mark, nothing
)

// frameHeader is a frame's length (8 bytes) and CRC-32C (4), big-endian.
const frameHeader = 12

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A journal holds the changes since the last spill, a frame for each
// checkpoint. A frame is one write and no sync: that survives the death of the
// process, and a power cut only goes back to an earlier checkpoint.
// The nil journal, of a temporary store, drops everything.
type journal struct {
	file  *os.File
	size  int64
	frame []byte
}

func newJournal(file *os.File) *journal {
	return &journal{file: file, frame: make([]byte, frameHeader)}
}

func (j *journal) log(kind op, a string, b []byte) {
	if j != nil {
		j.frame = appendField(appendField(append(j.frame, byte(kind)), a), b)
	}
}

func (j *journal) commit() error {
	if j == nil || len(j.frame) == frameHeader {
		return nil
	}
	body := j.frame[frameHeader:]
	binary.BigEndian.PutUint64(j.frame, uint64(len(body)))
	binary.BigEndian.PutUint32(j.frame[8:], crc32.Checksum(body, castagnoli))
	n, err := j.file.WriteAt(j.frame, j.size)
	j.size += int64(n)
	j.frame = j.frame[:frameHeader]
	return err
}

// replay applies every whole frame, and cuts off what follows them.
func (j *journal) replay(apply func(kind op, a, b []byte) error) error {
	info, err := j.file.Stat()
	if err != nil {
		return err
	}
	in := bufio.NewReaderSize(j.file, streamBuffer)
	for {
		body, err := readFrame(in, info.Size()-j.size)
		if err != nil {
			return err
		}
		if body == nil {
			return j.file.Truncate(j.size)
		}
		j.size += int64(frameHeader + len(body))
		for len(body) > 0 {
			a, rest, _ := cutField(body[1:])
			b, rest, ok := cutField(rest)
			if !ok {
				return errDamaged
			}
			if err := apply(op(body[0]), a, b); err != nil {
				return err
			}
			body = rest
		}
	}
}

// readFrame returns nil if the remaining bytes do not start with a whole frame.
func readFrame(in io.Reader, remaining int64) ([]byte, error) {
	if remaining < frameHeader {
		return nil, nil
	}
	var header [frameHeader]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint64(header[:])
	if size == 0 || size > uint64(remaining-frameHeader) {
		return nil, nil
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(in, body); err != nil {
		return nil, err
	}
	if crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(header[8:]) {
		return nil, nil
	}
	return body, nil
}

func (j *journal) close() error {
	if j == nil {
		return nil
	}
	return errors.Join(j.file.Sync(), j.file.Close())
}
