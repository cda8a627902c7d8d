// Package packed writes and reads the fields of the binary records in the journal and the spool.
package packed

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrShort means that a record ended inside a field.
var ErrShort = errors.New("a stored record is cut short")

// AppendInt appends a number, in fewer bytes the smaller it is.
func AppendInt[N ~int | ~int64 | ~uint32 | ~uint8](dst []byte, n N) []byte {
	return binary.AppendUvarint(dst, uint64(n))
}

// AppendFloat appends every bit of a number.
func AppendFloat(dst []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

// AppendText appends bytes after their length.
func AppendText[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(AppendInt(dst, len(text)), text...)
}

// A Reader takes fields off the front of a record. After an error every field is zero.
type Reader struct {
	Rest []byte
	Err  error
}

// Int64 reads what AppendInt wrote.
func (r *Reader) Int64() int64 {
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 {
		r.Rest, r.Err = nil, ErrShort
		return 0
	}
	r.Rest = r.Rest[size:]
	return int64(n)
}

// Int reads what AppendInt wrote.
func (r *Reader) Int() int { return int(r.Int64()) }

// Float reads what AppendFloat wrote.
func (r *Reader) Float() float64 {
	if bits := r.Take(8); bits != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(bits))
	}
	return 0
}

// Bytes reads what AppendText wrote, without copying it. It is nil when empty.
func (r *Reader) Bytes() []byte { return r.Take(r.Int()) }

// Text reads what AppendText wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Take returns the next size bytes, without copying them.
func (r *Reader) Take(size int) []byte {
	if size < 0 || size > len(r.Rest) {
		r.Rest, r.Err = nil, ErrShort
		return nil
	}
	if size == 0 {
		return nil
	}
	taken := r.Rest[:size:size]
	r.Rest = r.Rest[size:]
	return taken
}
