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
	"github.com/batchllm/batchllm/runner"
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
	if info, err := os.Stat(value); err == nil && info.Mode().IsRegular() && strings.ContainsAny(value, `./\`) {
		return "", fmt.Errorf("that would send the file's name; to send its text, type @%s", value)
	}
	if !utf8.ValidString(path) {
		return "", errors.New("not UTF-8 text")
	}
	return path, nil
}

// notingEscapes tells of a \n that was typed for a line break.
func notingEscapes(flag string, set setter) setter {
	return func(s *settings, value string) error {
		if strings.Contains(value, `\n`) && !strings.Contains(value, "\n") && !strings.HasPrefix(value, "@") {
			s.note(runner.Warning, "text", flag+` holds \n, which is sent as those two characters. For a line break, type one inside the quotes, or use @FILE.`)
		}
		return set(s, value)
	}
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
	if err != nil && strings.HasPrefix(path, "{") {
		return nil, errors.New("save the schema in a file, and give that file's name")
	} else if err != nil {
		return nil, err
	}
	var schema jsontext.Value
	err = json.Unmarshal(text, &schema)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:syntax.ByteOffset], []byte("\n"))
		return nil, fmt.Errorf("not valid JSON on line %d: %w", line, syntax.Err)
	}
	return schema, err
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
