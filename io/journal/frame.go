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

// A frame is: mark (2 bytes), kind (1), payload length (4), a check of those (1),
// CRC-32C of all that and the payload (4), payload. Numbers are little-endian.
const (
	mark     = "\xf5B" // never part of UTF-8 text, so it is quick to find after damage
	headSize = 12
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
	return append(dst, mark[0], mark[1], byte(k), 0, 0, 0, 0, 0, 0, 0, 0, 0)
}

func sealFrame(frame []byte) {
	binary.LittleEndian.PutUint32(frame[3:], uint32(len(frame)-headSize))
	sum := checksum(0, frame[:7])
	frame[7] = byte(sum)
	binary.LittleEndian.PutUint32(frame[8:], checksum(sum, frame[headSize:]))
}

// frameSize returns the size of the frame that head opens, or 0 if it opens none.
func frameSize(head []byte) int64 {
	if string(head[:2]) != mark || head[7] != byte(checksum(0, head[:7])) {
		return 0
	}
	return headSize + int64(binary.LittleEndian.Uint32(head[3:]))
}

// A frame is a whole record as it is stored.
type frame []byte

func (f frame) kind() kind      { return kind(f[2]) }
func (f frame) payload() []byte { return f[headSize:] }

func (f frame) intact() bool {
	return len(f) >= headSize && frameSize(f) == int64(len(f)) &&
		binary.LittleEndian.Uint32(f[8:]) == checksum(checksum(0, f[:7]), f.payload())
}

// A scanned file's intact records end at end. Before that, damaged stretches were stepped over.
type scanned struct {
	end     int64
	damaged int
}

// scan visits each intact record among the first size bytes. A frame is valid only during its visit.
func scan(file io.ReaderAt, size int64, visit func(offset int64, f frame) error) (scanned, error) {
	var (
		found  scanned
		offset int64
		buffer []byte
		reader = bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, 256<<10)))
	)
	for offset+headSize <= size {
		head, err := reader.Peek(headSize)
		if err != nil {
			return found, unlessEnd(err)
		}
		length := frameSize(head)
		var candidate frame
		switch {
		case length == 0 || offset+length > size:
		case length <= int64(reader.Size()):
			candidate, err = reader.Peek(int(length))
		default:
			buffer = slices.Grow(buffer[:0], int(length))[:length]
			_, err = file.ReadAt(buffer, offset)
			candidate = buffer
		}
		if err != nil {
			return found, unlessEnd(err)
		}
		if candidate.intact() {
			if offset > found.end {
				found.damaged++
			}
			if err := visit(offset, candidate); err != nil {
				return found, err
			}
			found.end = offset + length
		} else {
			length = toNextMark(reader)
		}
		if _, err := reader.Discard(int(length)); err != nil {
			return found, unlessEnd(err)
		}
		offset += length
	}
	return found, nil
}

func toNextMark(reader *bufio.Reader) int64 {
	buffered, _ := reader.Peek(reader.Buffered())
	if at := bytes.IndexByte(buffered[1:], mark[0]); at >= 0 {
		return int64(at) + 1
	}
	return int64(len(buffered))
}

// unlessEnd forgives an early end: a reader with no lock can see a torn tail being cut off.
func unlessEnd(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
