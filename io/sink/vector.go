package sink

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// appendVector appends a JSON array in which each number has the fewest digits that give back its float32.
func appendVector(dst []byte, vector []float32) []byte {
	dst = append(dst, '[')
	for _, value := range vector {
		dst = append(appendFloat(dst, value), ',')
	}
	dst[len(dst)-1] = ']'
	return dst
}

const (
	fractionBits = 23
	exponentBias = 127 + fractionBits
	// Between these exponents lie the sizes from 2^-19 up to 1: nearly every component of a unit vector.
	leastHalvings, mostHalvings = 24, 42
)

var powersOfFive = [...]uint64{1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125, 9765625, 48828125, 244140625, 1220703125}

// appendFloat writes what strconv would. An embedding job spends most of its time
// here, and for small fractions exact 64-bit arithmetic is several times as fast.
func appendFloat(dst []byte, value float32) []byte {
	raw := math.Float32bits(value)
	fraction, halvings := uint64(raw&(1<<fractionBits-1)), exponentBias-int(raw>>fractionBits&0xff)
	switch raw {
	case 0:
		return append(dst, '0')
	case 1 << 31:
		return append(dst, "-0.0"...) // Python reads -0 as an integer, and loses the sign
	}
	if halvings < leastHalvings || halvings > mostHalvings || fraction == 0 { // a power of two has a nearer neighbour below
		return jsontext.AppendFloat(dst, float64(value), 32)
	}
	digits, places := shortestDigits(fraction|1<<fractionBits, halvings)

	// Whole words are written and then overlapped, since signs and lengths are too random to branch on.
	const widest = len("-0.") + len(powersOfFive) + 8
	at := len(dst)
	dst = slices.Grow(dst, widest)[:at+widest]
	dst[at] = '-'
	at += int(raw >> 31)
	binary.LittleEndian.PutUint64(dst[at:], '0'|'.'<<8|asciiZeros<<16&math.MaxUint64)
	end := at + len("0.") + places
	dst[end-9] += byte(digits / 1e8) // with eight places this is the point, and nothing is added
	last := spreadDigits(digits % 1e8)
	binary.LittleEndian.PutUint64(dst[end-8:], last|asciiZeros)
	return dst[:end-bits.LeadingZeros64(last)/8]
}

// shortestDigits returns the shortest decimal, digits/10^places, that rounds to mantissa/2^halvings.
// The digits may end in zeros.
//
// With these places the numbers that round to the value span at least 1 and less than 10. So they
// hold at most one multiple of ten, which is the shortest; failing that, the nearest integer is.
func shortestDigits(mantissa uint64, halvings int) (digits uint64, places int) {
	places = halvings*1233>>12 + 1 // 1233/4096 is log10(2)
	halfStep, shift := powersOfFive[places], uint(halvings+1-places)&63
	exact := 2 * mantissa * halfStep

	digits = (exact + 1<<shift>>1 - 1 + exact>>shift&1) >> shift // a tie goes to the even digit
	if tens := (exact + halfStep) >> shift / 10 * 10; tens > (exact-halfStep)>>shift {
		digits = tens
	}
	return digits, places
}

const asciiZeros = 0x3030303030303030

// spreadDigits puts the eight decimal digits of n in a byte each, the first in the lowest.
// It halves the groups of digits three times, dividing all groups at once by multiplying.
func spreadDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f_0000007f
	twos := hundreds | (fours-100*hundreds)<<16
	tens := twos * 103 >> 10 & 0x000f_000f_000f_000f
	return tens | (twos-10*tens)<<8
}
