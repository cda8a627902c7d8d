package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark = "\uFEFF"
	replacement   = "\uFFFD"
)

var (
	errNotText = errors.New("some bytes are not valid UTF-8, or not valid in the encoding that was named; " +
		"save the file as UTF-8, or name its code page, as in --encoding windows-1252")
	errNUL = errors.New("the text holds a NUL byte, as binary data and UTF-16 do; save the file as UTF-8")
)

// A decoder turns bytes into UTF-8. Bytes that are invalid in their encoding
// come out as invalid UTF-8, so that the row that holds them is the one refused.
type decoder struct{ transform.Transformer }

func newDecoder(name string) (decoder, error) {
	if name == "" {
		return decoder{unicode.BOMOverride(transform.Nop)}, nil
	}
	named, err := htmlindex.Get(name)
	if err != nil {
		return decoder{}, fmt.Errorf("unknown --encoding %q; use a name such as windows-1252, latin1, shift_jis, gbk or utf-16le", name)
	}
	return decoder{unicode.BOMOverride(named.NewDecoder())}, nil
}

func (d decoder) reader(r io.Reader) io.Reader { return transform.NewReader(r, d) }

// Transform undoes the habit of x/text, which has no strict mode, of putting U+FFFD for what it cannot decode.
func (d decoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	if found := bytes.Count(dst[:nDst], []byte(replacement)); found > 0 && found > spelledReplacements(src[:nSrc]) {
		copy(dst, bytes.ReplaceAll(dst[:nDst], []byte(replacement), []byte("\xff\xff\xff")))
	}
	return nDst, nSrc, err
}

// spelledReplacements counts the U+FFFD that the input itself holds, in UTF-8 or UTF-16.
func spelledReplacements(src []byte) int {
	count := bytes.Count(src, []byte(replacement))
	for ; len(src) >= 2; src = src[2:] {
		if unit := string(src[:2]); unit == "\xfd\xff" || unit == "\xff\xfd" {
			count++
		}
	}
	return count
}

// appendText appends decoded bytes as a JSON string, or says why they are not text.
func appendText(dst, text []byte) ([]byte, error) {
	if bytes.IndexByte(text, 0) >= 0 {
		return dst, errNUL
	}
	dst, err := jsontext.AppendQuote(dst, text)
	if err != nil {
		return dst, errNotText
	}
	return dst, nil
}
