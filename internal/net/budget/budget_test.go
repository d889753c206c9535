package budget

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestArrivingBytesGetHalf(t *testing.T) {
	b := New(100)
	stream, other := b.Lease(), b.Lease()
	if !stream.Arrive(50) || other.Arrive(1) {
		t.Error("arriving bytes should get half of the budget, and no more")
	}
	if stream.Release(); !other.Arrive(50) {
		t.Error("a release should make room")
	}
}

func TestHoldersThatNeedMoreAllFinishWithinOneOverdraft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(100)
		var all sync.WaitGroup
		for range 50 {
			all.Go(func() {
				lease := b.Lease()
				defer lease.Release()
				for _, n := range []int64{10, 150} {
					if err := lease.Take(t.Context(), n); err != nil {
						t.Error(err)
					}
					b.mu.Lock()
					if b.used > 100+160 {
						t.Errorf("%d bytes in use", b.used)
					}
					b.mu.Unlock()
					time.Sleep(time.Second)
				}
			})
		}
		all.Wait()
	})
}
