// Package inflate undoes DEFLATE (RFC 1951) from one buffer into another.
//
// Inflating is the largest part of what a page costs on a real site. With all the
// input and output in memory, there is no window to copy through and the input can
// be read eight bytes at a time, which a streaming reader cannot do. A fuzz test
// holds it to compress/flate.
package inflate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

// ErrCorrupt is the error for input that is not DEFLATE.
var ErrCorrupt = errors.New("corrupt data")

// Room is the spare capacity that one step needs: the longest match, copied 16 bytes at a time.
const Room = 272

// Grow returns out with a spare capacity of at least [Room], or an error.
type Grow func(out []byte) ([]byte, error)

type decoder struct {
	in    []byte
	at    int    // the next byte to load, which past the end of in is a zero
	bits  uint64 // loaded and not yet used
	nbits uint

	out   []byte
	start int // of this stream in out
	grow  Grow

	literals, distances table
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Append inflates the stream at the start of in, and returns the input after
// it. After an error, out holds what came before.
func Append(out, in []byte, grow Grow) (_, rest []byte, err error) {
	d, _ := decoders.Get().(*decoder)
	d.in, d.at, d.bits, d.nbits, d.out, d.start, d.grow = in, 0, 0, 0, out, len(out), grow
	for last := false; !last && err == nil; {
		last = d.read(1) == 1
		err = d.block()
		if d.used() > len(in) {
			err = io.ErrUnexpectedEOF
		}
	}
	out, rest = d.out, in[min(d.used(), len(in)):]
	d.in, d.out, d.grow = nil, nil, nil
	decoders.Put(d)
	return out, rest, err
}

func (d *decoder) used() int { return d.at - int(d.nbits/8) }

// load makes sure of 56 bits, which is enough for a length and a distance.
func (d *decoder) load() {
	var word [8]byte
	copy(word[:], d.in[min(d.at, len(d.in)):])
	d.bits |= binary.LittleEndian.Uint64(word[:]) << d.nbits
	d.at += int(63-d.nbits) / 8
	d.nbits |= 56
}

func (d *decoder) read(n uint) int {
	if d.nbits < n {
		d.load()
	}
	value := int(d.bits & (1<<n - 1))
	d.bits, d.nbits = d.bits>>n, d.nbits-n
	return value
}

var fixedLiterals, fixedDistances = func() (literals, distances table) {
	repeat := func(length byte, n int) []byte { return bytes.Repeat([]byte{length}, n) }
	literals.build(bytes.Join([][]byte{repeat(8, 144), repeat(9, 112), repeat(7, 24), repeat(8, 8)}, nil), literalMeanings[:])
	distances.build(repeat(5, distanceSymbols), distanceMeanings[:])
	return literals, distances
}()

func (d *decoder) block() error {
	switch kind := d.read(2); {
	case kind == 0:
		return d.stored()
	case kind == 1:
		return d.coded(&fixedLiterals, &fixedDistances)
	case kind == 2 && d.readCodes():
		return d.coded(&d.literals, &d.distances)
	}
	return ErrCorrupt
}

func (d *decoder) stored() (err error) {
	d.read(d.nbits % 8)
	size := d.read(16)
	if size != d.read(16)^0xffff {
		return ErrCorrupt
	}
	from := d.used()
	d.at, d.bits, d.nbits = from+size, 0, 0
	for data := d.in[min(from, len(d.in)):min(d.at, len(d.in))]; len(data) > 0 && err == nil; {
		n := min(len(data), cap(d.out)-len(d.out))
		if d.out, data = append(d.out, data[:n]...), data[n:]; len(data) > 0 {
			d.out, err = d.grow(d.out)
		}
	}
	return err
}

// readCodes reads a block's own two codes, by RFC 1951, section 3.2.7.
func (d *decoder) readCodes() bool {
	literals, distances, sizes := 257+d.read(5), 1+d.read(5), 4+d.read(4)
	var lengths [literalSymbols + distanceSymbols]uint8
	order := [...]int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	for _, symbol := range order[:sizes] {
		lengths[symbol] = uint8(d.read(3))
	}
	if literals > 286 || distances > 30 || !d.literals.build(lengths[:len(order)], literalMeanings[:]) {
		return false
	}
	all := lengths[:0]
	for len(all) < literals+distances {
		if d.nbits < tableBits {
			d.load()
		}
		e := d.literals.short[d.bits&tableMask]
		d.read(e.codeLength())
		length, times := uint8(e.value()), 1
		switch {
		case e == 0, length == 16 && len(all) == 0:
			return false
		case length == 16:
			length, times = all[len(all)-1], 3+d.read(2)
		case length == 17:
			length, times = 0, 3+d.read(3)
		case length == 18:
			length, times = 0, 11+d.read(7)
		}
		if len(all)+times > literals+distances {
			return false
		}
		for range times {
			all = append(all, length)
		}
	}
	return d.literals.build(all[:literals], literalMeanings[:]) && d.distances.build(all[literals:], distanceMeanings[:])
}

// errMore says that a block goes on.
var errMore = errors.New("more")

// coded inflates a block of Huffman codes.
func (d *decoder) coded(literals, distances *table) error {
	for d.used() <= len(d.in) {
		if cap(d.out)-len(d.out) < Room {
			var err error
			if d.out, err = d.grow(d.out); err != nil {
				return err
			}
		}
		d.load()
		if err := d.run(literals, distances); err != errMore { //nolint:errorlint // never wrapped
			return err
		}
	}
	return io.ErrUnexpectedEOF
}

// run is the inner loop. It decodes one symbol, and more while neither buffer is
// near its end. Its state is in locals, so that it stays in registers.
func (d *decoder) run(literals, distances *table) error {
	in, at, bits, nbits := d.in, d.at, d.bits, d.nbits
	out, n := d.out[:cap(d.out)], len(d.out)
	err := errMore
	for {
		e := literals.short[bits&tableMask]
		if e == 0 {
			e = literals.long(bits)
		}
		bits, nbits = bits>>e.codeLength(), nbits-e.codeLength()
		if e&isLiteral != 0 {
			out[n] = byte(e.value())
			n++
		} else if e&(isEnd|isInvalid) != 0 {
			if err = nil; e&isInvalid != 0 {
				err = ErrCorrupt
			}
			break
		} else {
			length := e.value() + int(bits&(1<<e.extraBits()-1))
			bits, nbits = bits>>e.extraBits(), nbits-e.extraBits()
			if e = distances.short[bits&tableMask]; e == 0 {
				e = distances.long(bits)
			}
			bits >>= e.codeLength()
			from := n - e.value() - int(bits&(1<<e.extraBits()-1))
			bits, nbits = bits>>e.extraBits(), nbits-e.codeLength()-e.extraBits()
			if e&isInvalid != 0 || from < d.start {
				err = ErrCorrupt
				break
			}
			if n-from >= 16 {
				for i := 0; i < length; i += 16 {
					*(*[16]byte)(out[n+i : n+i+16]) = [16]byte(out[from+i : from+i+16])
				}
			} else {
				for i := range length {
					out[n+i] = out[from+i]
				}
			}
			n += length
		}
		if at+8 > len(in) || n+Room > len(out) {
			break
		}
		bits |= binary.LittleEndian.Uint64(in[at:at+8]) << (nbits & 63)
		at += int(63-nbits) >> 3
		nbits |= 56
	}
	d.at, d.bits, d.nbits, d.out = at, bits, nbits, out[:n]
	return err
}
