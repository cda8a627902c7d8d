package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
)

const codeFence = "```"

var errCodeFence = errors.New("this is a Markdown code fence, as copied from a chat; delete the lines that start with " + codeFence)

// diagnose words the cause and the cure for text that is not a valid row.
func diagnose(place Place, text []byte) error {
	if isTooDeep(text) {
		return fmt.Errorf("the row is nested more than %s levels deep; flatten it or remove it", human.Count(maxDepth))
	}
	text, _ = mendSurrogates(text)
	at, fault := firstFault(text)
	where := position(place, text[:at])
	switch {
	case !utf8.Valid(text):
		return errNotText
	case bytes.IndexByte(text, 0) >= 0:
		return errNUL
	case len(text) == 0:
		return errors.New("the row is empty; give a JSON object or string")
	case fault != nil && errors.Is(fault, jsontext.ErrDuplicateName):
		return fmt.Errorf("the name %q appears twice in one object, %s; keep one of the two", human.Clip(fault.JSONPointer.LastToken(), 60), where)
	case bytes.HasPrefix(text, []byte("//")), text[0] == '#':
		return errors.New("JSON has no comments; remove this line")
	case bytes.HasPrefix(text, []byte(codeFence)):
		return errCodeFence
	case !bytes.ContainsAny(text[:1], `{["}],`):
		return errors.New("this is not a JSON object or string; for a prompt on each line add --format text, and for a table --format csv")
	case fault == nil:
		return fmt.Errorf("more text follows the row's JSON, %s; put each row on a line of its own, with no comma after it", where)
	case errors.Is(fault, io.ErrUnexpectedEOF):
		return errors.New(`the JSON ends too soon; close its quotes and brackets, and write a line break in a string as \n`)
	}
	if cause, cure := commonMistake(text[:at], text[at:]); cause != "" {
		return fmt.Errorf("%s, %s; %s", cause, where, cure)
	}
	return fmt.Errorf("invalid JSON %s: %s; mend the row or remove it", where, human.Clean(fault.Err.Error()))
}

// firstFault parses one value. With no fault, at is where the next one starts.
func firstFault(text []byte) (at int, fault *jsontext.SyntacticError) {
	parser := jsontext.NewDecoder(bytes.NewBuffer(text))
	_, err := parser.ReadValue()
	if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return min(int(fault.ByteOffset), len(text)), fault
	}
	at = int(parser.InputOffset())
	return at + leadingSpace(text[at:]), nil
}

// isCutShort reports whether text has no fault except that it stops.
func isCutShort(text []byte) bool {
	text, _ = mendSurrogates(text)
	_, fault := firstFault(text)
	return fault == nil || errors.Is(fault, io.ErrUnexpectedEOF)
}

// position words the spot that comes after the given start of a row.
func position(place Place, before []byte) string {
	if lines := countLines(before); lines > 0 && place.line > 0 {
		return fmt.Sprintf("on line %d", place.line+lines)
	}
	return fmt.Sprintf("at character %d", utf8.RuneCount(before)+1)
}

// commonMistake recognises what the text at a fault was meant to be.
func commonMistake(before, rest []byte) (cause, cure string) {
	starts := func(prefixes ...string) bool {
		for _, prefix := range prefixes {
			if bytes.HasPrefix(rest, []byte(prefix)) {
				return true
			}
		}
		return false
	}
	const useDumps = "write each row with json.dumps(row), not str(row) or print(row)"
	switch {
	case starts("NaN", "Infinity", "-Infinity"):
		return "a bare NaN or Infinity, which Python writes, is not JSON",
			`write null instead, as pandas does in to_json(orient="records", lines=True)`
	case starts("'"):
		return "single quotes, as in a printed Python dict, are not JSON", useDumps
	case starts("None", "True", "False"):
		return "Python's None, True and False are not JSON", useDumps
	case starts("}", "]") && bytes.HasSuffix(trimSpace(before), []byte(",")):
		return "a comma stands before a closing bracket", "remove the comma"
	case starts("“", "”", "„"):
		return "curly quotes are not JSON", `type straight ones (") in a plain text editor`
	case starts("//", "/*", "#"):
		return "JSON has no comments", "remove the comment"
	case starts("\t", "\n", "\r"):
		return "a string holds a raw tab or line break", `close the string, or write \t or \n`
	case starts(`\`):
		return "a backslash starts no valid escape", `write a backslash as \\`
	}
	return "", ""
}
