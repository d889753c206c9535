package frontier

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
)

// An Entry is a queued request as it is stored: its place, then its URL and
// referrer as length-prefixed fields, then its payload. The place is the
// inverted priority (4 bytes), the depth (4) and a serial number (8), all
// big-endian, so entries sort bytewise into the order of fetching.
type Entry []byte

const placeSize = 16

var errDamaged = errors.New("its data is damaged; restore the whole folder from a copy, or begin again in a new one")

// NewEntry encodes r. The serial number orders it among its equals.
func NewEntry(r *Request, serial uint64) Entry {
	priority := min(max(int64(r.Priority), math.MinInt32), math.MaxInt32)
	e := make([]byte, 0, placeSize+4+len(r.URL)+len(r.Referrer)+len(r.Payload))
	e = binary.BigEndian.AppendUint32(e, uint32(math.MaxInt32-priority))
	e = binary.BigEndian.AppendUint32(e, uint32(min(max(r.Depth, 0), math.MaxInt32)))
	e = binary.BigEndian.AppendUint64(e, serial)
	return append(appendField(appendField(e, r.URL), r.Referrer), r.Payload...)
}

// Request decodes e as a request for key. It shares no memory with e.
func (e Entry) Request(key string) (Request, error) {
	if len(e) < placeSize {
		return Request{}, errDamaged
	}
	url, rest, _ := cutField(e[placeSize:])
	referrer, payload, ok := cutField(rest)
	if !ok {
		return Request{}, errDamaged
	}
	return Request{
		Key:      key,
		URL:      string(url),
		Referrer: string(referrer),
		Priority: int(math.MaxInt32 - int64(binary.BigEndian.Uint32(e))),
		Depth:    int(binary.BigEndian.Uint32(e[4:])),
		Payload:  append([]byte(nil), payload...),
	}, nil
}

func (e Entry) place() Entry   { return e[:placeSize] }
func (e Entry) serial() uint64 { return binary.BigEndian.Uint64(e[8:]) }

// rank is the priority and the depth as one number.
func (e Entry) rank() uint64 { return binary.BigEndian.Uint64(e) }

func compareEntries(a, b Entry) int {
	if a.rank() != b.rank() {
		return cmp.Compare(a.rank(), b.rank())
	}
	return cmp.Compare(a.serial(), b.serial())
}

func appendField[T ~string | ~[]byte](b []byte, field T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

func cutField(b []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n:][:size:size], b[n:][size:], true
}
