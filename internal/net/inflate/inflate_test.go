package inflate

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func pack(plain []byte, level int) []byte {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, level)
	_, _ = w.Write(plain)
	_ = w.Close()
	return packed.Bytes()
}

func grow(out []byte) ([]byte, error) { return slices.Grow(out, Room), nil }

func samples() [][]byte {
	source, _ := os.ReadFile("inflate.go")
	random := rand.New(rand.NewPCG(1, 2))
	noise, skewed := make([]byte, 70_000), make([]byte, 70_000)
	for i := range noise {
		noise[i], skewed[i] = byte(random.Uint32()), byte(3*random.ExpFloat64()) // the second has codes of every length
	}
	return [][]byte{nil, []byte("a"), source, bytes.Repeat([]byte("abc"), 9000), noise, skewed}
}

// agree holds Append to the standard library on any input.
func agree(t *testing.T, packed []byte) {
	source := bytes.NewReader(packed)
	want, wantErr := io.ReadAll(flate.NewReader(source))
	got, rest, err := Append([]byte("earlier"), packed, grow)
	if errors.Is(wantErr, io.ErrUnexpectedEOF) && err == nil && len(rest) == 0 {
		return // it reads ahead, and can miss an end that is there
	}
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("error %v, want %v, for %x", err, wantErr, packed)
	}
	if err == nil && (string(got) != "earlier"+string(want) || len(rest) != source.Len()) {
		t.Fatalf("%d bytes with %d left, want %d with %d, for %x", len(got)-7, len(rest), len(want), source.Len(), packed)
	}
}

var levels = []int{flate.HuffmanOnly, flate.NoCompression, flate.BestSpeed, flate.BestCompression}

func TestAppend(t *testing.T) {
	for _, plain := range samples() {
		for _, level := range levels {
			agree(t, append(pack(plain, level), "and more"...))
		}
	}
}

func FuzzAppend(f *testing.F) {
	const short = 400 // or the fuzzer spends its time on shrinking what it finds
	for _, plain := range samples() {
		for _, level := range levels {
			f.Add(append(pack(plain[:min(len(plain), short)], level), "and more"...))
		}
	}
	f.Fuzz(agree)
}

func TestDamagedInput(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	packed := pack(samples()[2][:2000], flate.DefaultCompression)
	for end := range packed {
		if _, _, err := Append(nil, packed[:end], grow); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: error %v", end, err)
		}
	}
	for range 5000 {
		damaged := slices.Clone(packed)
		damaged[random.IntN(1+random.IntN(len(damaged)))] ^= 1 << random.IntN(8)
		agree(t, damaged)
	}
}

func BenchmarkAppend(b *testing.B) {
	plain := samples()[2]
	packed, out := pack(plain, flate.DefaultCompression), make([]byte, 0, len(plain)+Room)
	b.SetBytes(int64(len(plain)))
	for b.Loop() {
		_, _, _ = Append(out, packed, grow)
	}
}
