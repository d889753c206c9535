package history

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/autothrottle/autothrottle/internal/engine/frontier"
	"github.com/autothrottle/autothrottle/internal/engine/result"
)

// leftTable holds the files that pages have left, until they are pruned or written again.
const leftTable frontier.Table = "left"

func fileKey(f result.File) string { return f.Folder + "\x00" + f.Name }

// without returns the files that are not, by name, among others.
func without(files, others []result.File) (rest []result.File) {
	for _, f := range files {
		if !slices.ContainsFunc(others, func(other result.File) bool { return other.Folder == f.Folder && other.Name == f.Name }) {
			rest = append(rest, f)
		}
	}
	return rest
}

// keepFiles notes that e's page has written these files, and returns those of its earlier ones that it has not.
func (v *visit) keepFiles(e *Entry, written []result.File) []result.File {
	if v.Began.Refresh {
		for _, f := range without(written, e.Files) {
			v.updates = append(v.updates, Update{leftTable, fileKey(f), nil})
		}
	}
	return without(slices.Concat(e.Files, e.Older), written)
}

func (v *visit) leave(files []result.File) {
	for _, f := range files {
		stored, _ := json.Marshal(f) // it holds only plain data
		v.updates = append(v.updates, Update{leftTable, fileKey(f), stored})
	}
}

// Prune offers OnPrune the files that pages have left, and calls checkpoint now and then. It is for the end of a
// pass, and does nothing if the whole site may only seem to be gone: no start URL has answered, or the session has ended.
func (h *History) Prune(checkpoint func()) error {
	const batch = 1000
	if h.OnPrune == nil || !h.Reached() || h.session.SignedOut() {
		return nil
	}
	count := 0
	return h.Store.Scan(leftTable, "", func(key string, stored []byte) error {
		if count%batch == 0 {
			checkpoint() // first of all, so that no crash brings back a page whose file is gone
		}
		if err := h.Ctx.Err(); err != nil {
			return err
		}
		var file result.File
		if err := json.Unmarshal(stored, &file); err != nil {
			return fmt.Errorf("the note of a file is damaged: %w", err)
		}
		count++
		if done, err := h.OnPrune(file); err != nil || !done {
			return err
		}
		return h.Store.Put(leftTable, key, nil)
	})
}
