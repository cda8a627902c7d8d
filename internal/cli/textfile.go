package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/batchllm/batchllm/io/source"
)

var errNotText = errors.New("not UTF-8 text; save it as UTF-8")

// textOrFile reads TEXT or @FILE. A text that starts with @ is typed with two.
func textOrFile(value string) (string, error) {
	path, isFile := strings.CutPrefix(value, "@")
	if isFile && !strings.HasPrefix(path, "@") {
		text, err := readText(path)
		if errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf("%w (for a text that starts with @, type @@)", err)
		}
		return string(text), err
	}
	if !utf8.ValidString(path) {
		return "", errors.New("not UTF-8 text")
	}
	return path, nil
}

func template(value string) (string, error) {
	text, err := textOrFile(value)
	if err != nil {
		return "", err
	}
	return name(text)
}

func schemaFile(path string) (jsontext.Value, error) {
	text, err := readText(strings.TrimPrefix(path, "@"))
	if err != nil {
		return nil, err
	}
	var schema jsontext.Value
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	return schema, nil
}

// readText reads a file of UTF-8, or of UTF-16 after its byte order mark.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), source.MaxRowBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > source.MaxRowBytes:
		return nil, fmt.Errorf("the file is larger than a row may be (%d MB)", source.MaxRowBytes>>20)
	case len(text) == 0:
		return nil, errors.New("the file is empty")
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errNotText
	}
	return text, nil
}
