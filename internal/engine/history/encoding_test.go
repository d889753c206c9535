package history

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/autothrottle/autothrottle/internal/engine/result"
	"github.com/autothrottle/autothrottle/internal/engine/task"
)

var usualEntry = Entry{
	Queued: true, Referrer: "/a", Depth: 3, Detail: task.Detail{Series: 16, Listed: 1}, Reach: math.MaxUint32,
	content: content{Status: 200, Bytes: 1 << 40, Hash: math.MaxUint64, ETag: `"e"`, Modified: "m", Title: "{é}", Type: "text/html", Shape: 7, Values: 1 << 63},
}

func TestEntryIsReadAsItWasStored(t *testing.T) {
	unusual := usualEntry
	unusual.Priority, unusual.Ending, unusual.Detail.Paging = -1, postponed, &task.Paging{Page: 2}
	unusual.Files, unusual.Likeness = []result.File{{Name: "a.md", Size: 1}}, []uint64{5}
	for _, want := range []Entry{{}, usualEntry, unusual} {
		format1, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		for _, stored := range [][]byte{want.encode(), format1} {
			want.key, want.stored = "k", stored
			if got, err := parseEntry("k", stored); err != nil || !reflect.DeepEqual(*got, want) {
				t.Errorf("%q gives %+v, %v; want %+v", stored, got, err, want)
			}
		}
	}
}

func TestEntryKeepsItsFormat(t *testing.T) {
	const want = "\x01\x02\x04/a\x06\x20\x02\xfe\xff\xff\xff\x1f\x90\x03\x80\x80\x80\x80\x80\x40\x01\x06\"e\"\x02m\x08{é}\x12text/html\x0e" +
		"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
	e := usualEntry
	e.key, e.stored, e.reusable, e.loaded = "k", []byte("earlier"), true, new(values)
	if got := e.encode(); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for n := 1; n < len(want); n++ {
		if _, err := parseEntry("k", []byte(want[:n])); !errors.Is(err, errDamaged) {
			t.Errorf("cut to %d bytes, it gives %v", n, err)
		}
	}
}
