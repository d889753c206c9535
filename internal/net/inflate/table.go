package inflate

import "math/bits"

const (
	maxCodeLength = 15
	// Codes of up to tableBits are found in one look-up. Longer ones are rare, and
	// a larger table would cost a small page more to fill than it saves.
	tableBits = 10
	tableMask = 1<<tableBits - 1

	literalSymbols  = 288
	distanceSymbols = 32
	endOfBlock      = 256
)

// An entry says what a code means. It is one word, for the inner loop's sake.
// Zero means that the table does not hold the code.
type entry uint32

const (
	isLiteral entry = 1 << (12 + iota)
	isEnd
	isInvalid
)

func meaning(value, extraBits int) entry { return entry(value<<16 | extraBits<<8) }

func (e entry) codeLength() uint { return uint(e & 15) }
func (e entry) extraBits() uint  { return uint(e >> 8 & 15) }
func (e entry) value() int       { return int(e >> 16) }

// The meanings of each alphabet's symbols, from RFC 1951, section 3.2.5.
var literalMeanings, distanceMeanings = func() (literals [literalSymbols]entry, distances [distanceSymbols]entry) {
	for i := range endOfBlock {
		literals[i] = meaning(i, 0) | isLiteral
	}
	for i, base := 0, 3; i < 28; i++ {
		extra := max(i/4-1, 0)
		literals[257+i], base = meaning(base, extra), base+1<<extra
	}
	literals[endOfBlock], literals[285], literals[286], literals[287] = isEnd, meaning(258, 0), isInvalid, isInvalid
	for i, base := 0, 1; i < 30; i++ {
		extra := max(i/2-1, 0)
		distances[i], base = meaning(base, extra), base+1<<extra
	}
	distances[30], distances[31] = isInvalid, isInvalid
	return literals, distances
}()

// A table decodes one Huffman code.
type table struct {
	short  [1 << tableBits]entry // by the next bits of input
	count  [maxCodeLength + 1]int
	sorted [literalSymbols]entry // by code
}

// build makes the code in which symbol i has lengths[i] bits, and reports whether that is one.
func (t *table) build(lengths []uint8, meanings []entry) bool {
	clear(t.count[:])
	for _, n := range lengths {
		t.count[n]++
	}
	var next [maxCodeLength + 2]int
	unused := 1
	for n := 1; n <= maxCodeLength; n++ {
		next[n+1] = next[n] + t.count[n]
		unused = unused<<1 - t.count[n]
	}
	// Only a code of no symbols, or of one with one bit, may leave codes unused.
	if used := next[maxCodeLength+1]; unused != 0 && used > 0 && (used > 1 || t.count[1] != 1) {
		return false
	}
	for symbol, n := range lengths {
		if n > 0 {
			t.sorted[next[n]] = meanings[symbol] | entry(n)
			next[n]++
		}
	}
	// Each pass doubles the table, which repeats the shorter codes under every next bit.
	t.short[0] = 0
	for n, code, i := 1, 0, 0; n <= tableBits; n, code = n+1, code<<1 {
		copy(t.short[1<<(n-1):1<<n], t.short[:])
		for range t.count[n] {
			t.short[bits.Reverse16(uint16(code))>>(16-n)] = t.sorted[i]
			code, i = code+1, i+1
		}
	}
	return true
}

// long finds a code that the short table lacks, a bit at a time.
func (t *table) long(input uint64) entry {
	for n, code, i := 1, 0, 0; n <= maxCodeLength; n, input = n+1, input>>1 {
		if code = code<<1 | int(input&1); code < t.count[n] {
			return t.sorted[i+code]
		}
		code, i = code-t.count[n], i+t.count[n]
	}
	return isInvalid
}
