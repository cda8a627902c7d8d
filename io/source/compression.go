package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

type compression string

const (
	uncompressed compression = ""
	gzipped      compression = "gzip"
	zstandard    compression = "zstd"
)

// maxZstdWindow is what the zstd command itself accepts unasked, and covers its --long.
const maxZstdWindow = 128 << 20

func compressionNamed(name string) compression {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".gz", ".gzip":
		return gzipped
	case ".zst", ".zstd":
		return zstandard
	}
	return uncompressed
}

// compressionOf goes by the first bytes, because a pipe has no extension.
func compressionOf(head []byte) compression {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return gzipped
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")), bytes.HasPrefix(head, []byte("\x50\x2a\x4d\x18")):
		return zstandard
	}
	return uncompressed
}

func (r *Reader) decompress(stream *bufio.Reader, name string) (*bufio.Reader, error) {
	archive := archiveReader{kind: compressionOf(peek(stream))}
	switch archive.kind {
	case gzipped:
		plain, err := gzip.NewReader(stream)
		if err != nil {
			return nil, archive.explain(err)
		}
		archive.plain = plain
	case zstandard:
		plain, err := zstd.NewReader(stream, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, archive.explain(err)
		}
		r.closers = append(r.closers, func() error { plain.Close(); return nil })
		archive.plain = plain
	default:
		if named := compressionNamed(name); named != uncompressed {
			return nil, fmt.Errorf("this is not %s data; if it was unpacked already, take %s off its name", named, filepath.Ext(name))
		}
		return stream, nil
	}
	return buffered(archive), nil
}

type archiveReader struct {
	kind  compression
	plain io.Reader
}

func (a archiveReader) Read(p []byte) (int, error) {
	n, err := a.plain.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = a.explain(err)
	}
	return n, err
}

func (a archiveReader) explain(err error) error {
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return fmt.Errorf("the zstd data needs a window of over %d MB; unpack it with zstd -d --long=31", maxZstdWindow>>20)
	}
	return fmt.Errorf("the %s data is cut short or damaged (%w); copy or download the file again", a.kind, err)
}

// A stickyReader repeats its first error. bufio hands an error out once, and Peek must not be the one to lose it.
type stickyReader struct {
	source io.Reader
	err    error
}

func (s *stickyReader) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.source.Read(p)
	}
	return n, s.err
}

func buffered(stream io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(&stickyReader{source: stream}, readBytes)
}

// peek shows the first bytes of a buffered stream. An error comes again when they are read.
func peek(stream *bufio.Reader) []byte {
	head, _ := stream.Peek(sniffBytes)
	return head
}
