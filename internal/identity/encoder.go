package identity

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"sync"

	"github.com/batchllm/batchllm/io/record"
)

// Each use of the hash begins with its own byte, so that no two can collide.
const (
	domainKey      = 'K'
	domainCopy     = 'C'
	domainSource   = 'S'
	domainOverlook = 'O'
	domainText     = 'T'
	domainMember   = 'M'
)

type digest [sha256.Size]byte

func (d digest) key() record.Key { return record.Key(d[:len(record.Key{})]) }

// An encoder feeds SHA-256 with items that carry their length, so that no two sequences read alike.
type encoder struct {
	hash    hash.Hash
	pending []byte
}

const pendingSize = 2048

var encoders = sync.Pool{New: func() any {
	return &encoder{hash: sha256.New(), pending: make([]byte, 0, 2*pendingSize)}
}}

func newEncoder(domain byte) *encoder {
	e := encoders.Get().(*encoder)
	e.pending = append(e.pending[:0], domain)
	return e
}

func (e *encoder) number(n int) { e.pending = binary.AppendVarint(e.pending, int64(n)) }

func (e *encoder) digest(d digest) { write(e, d[:]) }

func (e *encoder) text(text string) {
	e.number(len(text))
	write(e, text)
}

func (e *encoder) bytes(data []byte) {
	e.number(len(data))
	write(e, data)
}

func write[T string | []byte](e *encoder, data T) {
	for len(data) > 0 {
		if len(e.pending) >= pendingSize {
			e.hash.Write(e.pending)
			e.pending = e.pending[:0]
		}
		n := min(len(data), pendingSize)
		e.pending = append(e.pending, data[:n]...)
		data = data[n:]
	}
}

// sum ends the use of the encoder.
func (e *encoder) sum() digest {
	e.hash.Write(e.pending)
	sum := digest(e.hash.Sum(e.pending[:0]))
	e.hash.Reset()
	encoders.Put(e)
	return sum
}

func digestText(text string) digest {
	e := newEncoder(domainText)
	e.text(text)
	return e.sum()
}

// short is the 32-bit hash of a setting, which is 0 only for none.
func short(text string) uint32 {
	if text == "" {
		return 0
	}
	return fold(0, digestText(text))
}

// fold adds a digest to a short hash.
func fold(sum uint32, d digest) uint32 {
	return max(1, sum^binary.BigEndian.Uint32(d[:]))
}
