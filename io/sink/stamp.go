package sink

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// A Stamp identifies the bytes of an output, side files included. It
// notices edits and mix-ups, and is no defence against a forger.
type Stamp string

// Covers reports whether every file that Inspect found is as it was when s was taken.
// Use it in place of ==: a kill during Commit, or a user, may have removed one file of a pair.
func (s Stamp) Covers(found Stamp) bool {
	written := strings.Fields(string(s))
	return !slices.ContainsFunc(strings.Fields(string(found)), func(file string) bool {
		return !slices.Contains(written, file)
	})
}

// Inspect stamps those files of an output that exist.
func Inspect(path string, o Options) (stamp Stamp, exists bool, err error) {
	var found []string
	for _, name := range finalNames(path, o) {
		sum, err := readChecksum(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", false, err
		}
		found = append(found, sum)
	}
	return joinStamp(found), len(found) > 0, nil
}

func joinStamp(sums []string) Stamp { return Stamp(strings.Join(sums, " ")) }

func readChecksum(path string) (string, error) {
	if _, err := statOutput(path); err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var sum checksum
	_, err = io.Copy(&sum, file)
	return sum.String(), err
}

// A checksum is a file's size and CRC-32C. The head is summed last, so
// that a matrix's header can be rewritten without reading the file again.
type checksum struct {
	head [npyHeaderBytes]byte
	rest uint32
	size int64
}

func (c *checksum) Write(data []byte) (int, error) {
	inHead := copy(c.head[min(c.size, npyHeaderBytes):], data)
	c.rest = crc32.Update(c.rest, crc32.MakeTable(crc32.Castagnoli), data[inHead:])
	c.size += int64(len(data))
	return len(data), nil
}

func (c *checksum) String() string {
	return fmt.Sprintf("%d-%08x", c.size, crc32.Update(c.rest, crc32.MakeTable(crc32.Castagnoli), c.head[:]))
}
