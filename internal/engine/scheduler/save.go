package scheduler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/autothrottle/autothrottle"
)

// hostState is what follows a slot to the next run or process. Its JSON names are part of the state's format.
type hostState struct {
	Slot     autothrottle.SlotState `json:"slot,omitzero"`
	Pass     int                    `json:"pass,omitzero"`
	Pages    map[string]int         `json:"pages,omitzero"`  // by host name, in that pass
	Answered []string               `json:"served,omitzero"` // origins
	Control  string                 `json:"control,omitzero"`
}

func (s *Scheduler) markUnsaved(h *host) {
	if !h.unsaved && (s.Durable || h.pages != nil) {
		h.unsaved = true
		s.unsaved = append(s.unsaved, h)
	}
}

// Save adds to the next checkpoint the hosts that have changed.
func (s *Scheduler) Save() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.unsaved) > 0 {
		h := s.unsaved[len(s.unsaved)-1]
		s.unsaved, h.unsaved = s.unsaved[:len(s.unsaved)-1], false
		if !h.restored || s.Shared && !s.Frontier.Holds(h.Key) {
			continue // what is stored is not ours to replace
		}
		state := hostState{Pass: s.Pass, Control: cmp.Or(h.control.URL, h.earlierControl)}
		state.Slot, _ = s.Throttle.Save(h.Key)
		if h.pages != nil {
			state.Pages = map[string]int{}
		}
		for name, count := range h.pages {
			state.Pages[name] = count.finished
		}
		for name, origin := range h.origins {
			if origin.answered {
				state.Answered = append(state.Answered, name)
			}
		}
		stored, err := json.Marshal(state)
		if err == nil {
			err = s.Frontier.SaveKey(h.Key, stored, state.Slot.PausedUntil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Scheduler) restore(now time.Time, h *host, stored []byte) {
	known := h.restored && !s.Shared // then what we remember is no older
	h.restored = true
	if known || stored == nil {
		return
	}
	var state hostState
	if err := json.Unmarshal(stored, &state); err != nil {
		s.Fail(fmt.Errorf("the saved state of %s is damaged: %w", h.Key, err))
		return
	}
	s.Throttle.Restore(now, h.Key, state.Slot)
	h.earlierControl = state.Control
	for _, name := range state.Answered {
		h.origin(name + "/").answered = true
	}
	if state.Pass == s.Pass {
		for name, pages := range state.Pages {
			count := h.pageCount(name)
			count.charged, count.finished = count.charged-count.finished+pages, pages
		}
	}
}
