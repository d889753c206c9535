package fetch

import (
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/autothrottle/autothrottle/internal/net/budget"
)

var megabyte = strings.Repeat("0123456789abcdef", 1<<16)

func smallBudget(t *testing.T, answer func(io.Writer, int) bool) *Client {
	c := newClient(t, Options{Dial: (&rawServer{answer: answer}).dial})
	c.budget = budget.New(1 << 20)
	return c
}

func sendMegabyte(w io.Writer, _ int) bool {
	write(w, statusLine+"\r\n"+megabyte)
	return false
}

func TestLargeBodiesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := smallBudget(t, sendMegabyte), time.Now()
		var all sync.WaitGroup
		for range 6 {
			all.Go(func() {
				resp, err := get(c, "http://a.test/")
				if err != nil || string(resp.Raw) != megabyte {
					t.Errorf("%d bytes, error %v", len(resp.Raw), err)
				}
				time.Sleep(time.Hour) // far past the time-out, which waiting for memory must not spend
				resp.Release()
			})
		}
		all.Wait()
		if took := time.Since(began); took < 3*time.Hour {
			t.Errorf("took %v, though only two fit at once", took)
		}
	})
}

func TestSlowStreamsHoldUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const streams = 6
		c := smallBudget(t, func(w io.Writer, n int) bool {
			for sendMegabyte(w, n); n < streams && write(w, megabyte[:4096]); {
				time.Sleep(time.Second)
			}
			return false
		})
		for range streams {
			go func() { _, _ = get(c, "http://stream.test/") }()
		}
		time.Sleep(time.Second)
		began := time.Now()
		wantBody(t, c, "http://a.test/", megabyte)
		if took := time.Since(began); took > 0 {
			t.Errorf("the page waited %v", took)
		}
		c.Close()
		time.Sleep(2 * time.Second)
	})
}

func TestNoRoomOnDisk(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	if _, err := get(smallBudget(t, sendMegabyte), "http://a.test/"); !errors.Is(err, ErrNoRoom) {
		t.Errorf("error %v, want %v", err, ErrNoRoom)
	}
}

func TestDecodersWithLargeWindowsAreInTheBudget(t *testing.T) {
	for _, coding := range []string{"br", "zstd"} {
		packed := []byte(pack("<p>text", coding))
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, Options{})
			var r Response
			c.Recall(&r, http.StatusOK, http.Header{"Content-Encoding": {coding}}, packed)
			hog, began := c.budget.Lease(), time.Now()
			_ = hog.Take(t.Context(), MemoryBudget+1)
			if r.ReserveDecoders() {
				t.Errorf("%s may stream without room", coding)
			}
			time.AfterFunc(time.Second, hog.Release)
			if body, err := r.Decode(t.Context(), true); string(body) != "<p>text" || time.Since(began) != time.Second {
				t.Errorf("%s: %q, %v after %v", coding, body, err, time.Since(began))
			}
			if other := c.budget.Lease(); !other.Indulge(MemoryBudget / 4) {
				t.Errorf("%s has kept its window", coding)
			}
		})
	}
}

func TestCollectIsInTheBudget(t *testing.T) {
	for _, text := range []string{"short", megabyte[:keptBuffer], megabyte} {
		c := smallBudget(t, nil)
		var r Response
		c.Recall(&r, http.StatusOK, nil, nil)
		err := r.Collect(t.Context(), strings.NewReader(text))
		other := c.budget.Lease()
		if free := other.Arrive(1); err != nil || string(r.Raw) != text || free == (text == megabyte) {
			t.Errorf("%d bytes of %d, error %v, room left: %v", len(r.Raw), len(text), err, free)
		}
	}
}
