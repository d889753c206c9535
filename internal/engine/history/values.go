package history

import (
	"encoding/binary"
	"errors"

	"github.com/klauspost/compress/s2"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
)

// valuesTable is apart from the entries, so that they can be scanned and changed without it.
const valuesTable frontier.Table = "values"

// values are the large part of a page's history, which is read only when it is needed.
type values struct {
	taken []byte // see result.Record
	links Links
}

var errDamaged = errors.New("what is stored of an earlier page is damaged")

func (v *values) encode() []byte {
	if len(v.taken)+len(v.links) == 0 {
		return nil
	}
	return append(appendField(make([]byte, 0, binary.MaxVarintLen64+len(v.taken)+len(v.links)), v.taken), v.links...)
}

func (h *History) load(e *Entry) (*values, error) {
	if e.loaded != nil {
		return e.loaded, nil
	}
	if e.loaded = new(values); e.Values == 0 {
		return e.loaded, nil
	}
	stored, err := h.Store.Get(h.Ctx, valuesTable, e.key)
	if err != nil {
		return nil, err
	}
	if stored, err = s2.Decode(nil, stored); err != nil {
		return nil, errDamaged
	}
	d := decoder{rest: stored}
	if taken := d.field(); len(taken) > 0 {
		e.loaded.taken = taken
	}
	e.loaded.links = d.rest
	return e.loaded, d.err
}

// Links are the requests that a page leads to, as the state stores them.
type Links []byte

// Add adds a link that the page has, and that is not queued now. deeper is 1, or 0 for one that is as deep as the page.
func (l *Links) Add(u, payload []byte, deeper, priority int) {
	*l = appendLink(*l, u, payload, "", deeper, priority)
}

func appendLink[T string | []byte](l Links, u T, payload []byte, identity string, deeper, priority int) Links {
	return binary.AppendVarint(binary.AppendVarint(appendField(appendField(appendField(l, u), payload), identity), int64(deeper)), int64(priority))
}

// each calls visit with each link of a page at this depth. The request lacks its Key and its URL, which is u.
func (l Links) each(depth int, visit func(u []byte, r frontier.Request) error) error {
	for d := (decoder{rest: l}); len(d.rest) > 0; {
		u := d.field()
		r := frontier.Request{Payload: d.field(), Identity: string(d.field()), Depth: depth + int(d.number()), Priority: int(d.number())}
		if d.err != nil {
			return d.err
		}
		if err := visit(u, r); err != nil {
			return err
		}
	}
	return nil
}

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendVarint(b, int64(len(field))), field...)
}

type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) number() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.rest, d.err = nil, errDamaged
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) field() (field []byte) {
	if n := d.number(); n < 0 || n > int64(len(d.rest)) {
		d.rest, d.err = nil, errDamaged
	} else {
		field, d.rest = d.rest[:n:n], d.rest[n:]
	}
	return field
}
