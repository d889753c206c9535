package output

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"slices"
)

const markVersion = 1

// A mark is saved with a crawl's progress. It says how much of each file
// belongs to finished pages.
type mark struct {
	Version int                 `json:"version"`
	Files   map[string]position `json:"files"` // by absolute path
	// Barren says that the crawl has fetched nothing yet, and will begin again.
	Barren bool `json:"barren,omitzero"`
	// NoRows says that there are selectors, and that they have yet to find anything.
	NoRows  bool `json:"norows,omitzero"`
	resumed bool
}

type position struct {
	Layout string `json:"layout"`
	Size   int64  `json:"size"`
	Tail   uint32 `json:"tail"` // CRC-32 of the last tailSize bytes, which identifies the file

	Carried carried `json:"carried,omitzero"`
	Rest    uint32  `json:"rest,omitzero"` // the Tail without them
}

const tailSize = 4096

func parseMark(data []byte) (mark, error) {
	m := mark{Version: markVersion, resumed: len(data) > 0, Barren: len(data) == 0}
	if m.resumed {
		if err := json.Unmarshal(data, &m); err != nil {
			return m, fmt.Errorf("the state's note of the output files is damaged: %w", err)
		}
	}
	if m.Version != markVersion {
		return m, fmt.Errorf("the state notes its output files in format %d, and this release reads format %d", m.Version, markVersion)
	}
	if m.Files == nil {
		m.Files = map[string]position{}
	}
	return m, nil
}

// find returns how much of f the crawl has written, if it has written to f at all.
func (m mark) find(f *file) (at position, found bool, err error) {
	at, found = m.Files[f.absolute]
	rest := position{Layout: at.Layout, Size: at.Size - at.Carried.size(), Tail: at.Rest}
	if len(at.Carried) > 0 && !at.heldBy(f.opened) && rest.heldBy(f.opened) {
		at = rest // a retry has stopped just after it took out the carried rows
	}
	if found && at.Size > 0 && !at.heldBy(f.opened) {
		return position{}, false, fmt.Errorf("%s no longer holds the %d bytes that this crawl wrote to it; "+
			"put it back, or name a new file for the remaining pages", f.name, at.Size)
	}
	if !found {
		// The file may have been moved or renamed.
		for _, path := range slices.Sorted(maps.Keys(m.Files)) {
			if other := m.Files[path]; other.Size > at.Size && other.heldBy(f.opened) {
				at, found = other, true
			}
		}
	}
	if at.Size > 0 && at.Layout != f.format.layout() {
		return position{}, false, fmt.Errorf("%s was begun as %s and cannot go on as %s; name a new file for the remaining pages",
			f.name, at.Layout, f.format.layout())
	}
	return at, found, nil
}

// forgetCarried is for a retry, whose records may go to another file than the rows that they replace.
func (m mark) forgetCarried() {
	for path, at := range m.Files {
		at.Carried, at.Rest = nil, 0
		m.Files[path] = at
	}
}

func (p position) heldBy(r io.ReaderAt) bool {
	sum, err := tailSum(r, p.Size)
	return err == nil && sum == p.Tail
}

func tailSum(r io.ReaderAt, size int64) (uint32, error) {
	tail := make([]byte, max(0, min(size, tailSize)))
	_, err := r.ReadAt(tail, size-int64(len(tail)))
	return crc32.ChecksumIEEE(tail), err
}
