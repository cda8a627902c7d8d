package journal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

// A frame is: mark (2 bytes), kind (1), payload length (4), CRC-32C of those (4),
// CRC-32C of those and the payload (4), payload. Numbers are little-endian.
// The head has a sum of its own, so that its length can be trusted when the payload cannot.
const (
	mark     = "\xf5B" // never part of UTF-8 text, so it is quick to find after damage
	lengthAt = 3
	checkAt  = 7
	sumAt    = 11
	headSize = 15

	bufferSize = 256 << 10
)

type kind byte

const (
	kindVersion  kind = 'V'
	kindStart    kind = 'S'
	kindReuse    kind = 'U'
	kindAnswer   kind = 'A'
	kindReserve  kind = 'R'
	kindSettle   kind = 'C'
	kindBatch    kind = 'B'
	kindStep     kind = 'T'
	kindProgress kind = 'P'
	kindOutput   kind = 'O'
	kindEnd      kind = 'E'
)

func checksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// beginFrame leaves room for a head, which sealFrame fills in once the payload follows it.
func beginFrame(dst []byte, k kind) []byte {
	head := [headSize]byte{mark[0], mark[1], byte(k)}
	return append(dst, head[:]...)
}

func sealFrame(f frame) {
	binary.LittleEndian.PutUint32(f[lengthAt:], uint32(len(f.payload())))
	check := checksum(0, f[:checkAt])
	binary.LittleEndian.PutUint32(f[checkAt:], check)
	binary.LittleEndian.PutUint32(f[sumAt:], checksum(check, f.payload()))
}

// frameSize returns the size of the frame that head opens, or 0 if it opens none.
func frameSize(head []byte) int64 {
	if string(head[:len(mark)]) != mark || binary.LittleEndian.Uint32(head[checkAt:]) != checksum(0, head[:checkAt]) {
		return 0
	}
	return headSize + int64(binary.LittleEndian.Uint32(head[lengthAt:]))
}

// A frame is a whole record as it is stored.
type frame []byte

func (f frame) kind() kind      { return kind(f[2]) }
func (f frame) payload() []byte { return f[headSize:] }

func (f frame) intact() bool {
	return len(f) >= headSize && frameSize(f) == int64(len(f)) && f.payloadIntact()
}

func (f frame) payloadIntact() bool {
	return binary.LittleEndian.Uint32(f[sumAt:]) == checksum(binary.LittleEndian.Uint32(f[checkAt:]), f.payload())
}

// A scanned file's intact records end at end. Before that, damaged stretches were stepped over.
type scanned struct {
	end     int64
	damaged int
}

// scan visits each intact record among the first size bytes. A frame is valid only during its visit.
// It never searches the payload behind a good head: that keeps its time linear, and keeps the
// bytes of a server's reply from being taken for a record.
func scan(file io.ReaderAt, size int64, visit func(offset int64, f frame) error) (scanned, error) {
	var found scanned
	s := scanner{reader: bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, bufferSize)))}
	for offset := int64(0); offset+headSize <= size; {
		head, err := s.reader.Peek(headSize)
		if err != nil {
			return found, unlessEnd(err)
		}
		length := frameSize(head)
		if offset+length > size && offset == found.end {
			break // a torn tail
		}
		if length == 0 || offset+length > size {
			offset += s.skipToMark()
			continue
		}
		f, err := s.take(int(length))
		if err != nil {
			return found, unlessEnd(err)
		}
		if f.payloadIntact() {
			if offset > found.end {
				found.damaged++
			}
			if err := visit(offset, f); err != nil {
				return found, err
			}
			found.end = offset + length
		}
		offset += length
	}
	return found, nil
}

type scanner struct {
	reader *bufio.Reader
	large  []byte
}

// take returns the next bytes, which it copies only if they outgrow the reader's buffer.
func (s *scanner) take(size int) (frame, error) {
	if size > s.reader.Size() {
		s.large = slices.Grow(s.large[:0], size)[:size]
		_, err := io.ReadFull(s.reader, s.large)
		return s.large, err
	}
	taken, err := s.reader.Peek(size)
	_, _ = s.reader.Discard(len(taken)) // they are buffered
	return taken, err
}

// skipToMark steps over at least one byte, and returns how many.
func (s *scanner) skipToMark() int64 {
	buffered, _ := s.reader.Peek(s.reader.Buffered())
	skip := len(buffered)
	if at := bytes.IndexByte(buffered[1:], mark[0]); at >= 0 {
		skip = at + 1
	}
	_, _ = s.reader.Discard(skip) // they are buffered
	return int64(skip)
}

// unlessEnd forgives an early end: a reader with no lock can see a torn tail being cut off.
func unlessEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}
