package history

import (
	"encoding/binary"
	"encoding/json"
	"reflect"
)

// packedEntry begins a stored entry. One of format 1 is JSON alone.
const packedEntry = 1

// usual lists the fields that most entries have, in the order in which they are stored. The
// others follow as JSON, if any is set. JSON for all would take a tenth of a small page's time.
func (e *Entry) usual() [15]any {
	return [...]any{
		&e.Queued, &e.Referrer, &e.Depth, &e.Detail.Series, &e.Detail.Listed, &e.Reach,
		&e.Status, &e.Bytes, &e.Hash, &e.ETag, &e.Modified, &e.Title, &e.Type, &e.Shape, &e.Values,
	}
}

func (e *Entry) encode() []byte {
	rest := *e
	rest.key, rest.stored, rest.reusable, rest.loaded = "", nil, false, nil
	b := append(make([]byte, 0, 64+len(e.Referrer)+len(e.ETag)+len(e.Modified)+len(e.Title)+len(e.Type)), packedEntry)
	for _, field := range rest.usual() {
		v := reflect.ValueOf(field).Elem()
		switch {
		case v.CanInt():
			b = binary.AppendVarint(b, v.Int())
		case v.CanUint():
			b = binary.AppendVarint(b, int64(v.Uint()))
		case v.Kind() == reflect.String:
			b = appendField(b, v.String())
		case v.Bool():
			b = binary.AppendVarint(b, 1)
		default:
			b = binary.AppendVarint(b, 0)
		}
		v.SetZero()
	}
	if reflect.ValueOf(&rest).Elem().IsZero() {
		return b
	}
	text, _ := json.Marshal(rest) // it holds only plain data
	return append(b, text...)
}

func parseEntry(key string, stored []byte) (*Entry, error) {
	e, d := &Entry{key: key, stored: stored}, decoder{rest: stored}
	if len(stored) > 0 && stored[0] == packedEntry {
		d.rest = stored[1:]
		for _, field := range e.usual() {
			switch v := reflect.ValueOf(field).Elem(); {
			case v.CanInt():
				v.SetInt(d.number())
			case v.CanUint():
				v.SetUint(uint64(d.number()))
			case v.Kind() == reflect.String:
				v.SetString(string(d.field()))
			default:
				v.SetBool(d.number() != 0)
			}
		}
	}
	if d.err != nil || len(d.rest) > 0 && json.Unmarshal(d.rest, e) != nil {
		return nil, errDamaged
	}
	return e, nil
}
