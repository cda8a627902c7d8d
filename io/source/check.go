package source

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A jsonChecker turns the text of a JSON value into a row, mending only lone surrogates.
type jsonChecker struct {
	compact []byte
	mended  tally
}

func (c *jsonChecker) row(place Place, text []byte, multiline bool) Row {
	if value, ok := c.accept(place, text, multiline); ok {
		return Row{Place: place, JSON: value}
	}
	return brokenJSON(place, text)
}

func brokenJSON(place Place, text []byte) Row { return brokenRow(place, text, diagnose(place, text)) }

// accept returns text as a valid value on one line, if it can be one.
func (c *jsonChecker) accept(place Place, text []byte, multiline bool) (jsontext.Value, bool) {
	if isTooDeep(text) {
		return nil, false
	}
	if value, ok := c.validate(text, multiline); ok {
		return value, true
	}
	mended, changed := mendSurrogates(text)
	if !changed {
		return nil, false
	}
	value, ok := c.validate(mended, multiline)
	if ok {
		c.mended.add(place)
	}
	return value, ok
}

func (c *jsonChecker) validate(text jsontext.Value, multiline bool) (jsontext.Value, bool) {
	if !multiline {
		return text, text.IsValid()
	}
	var err error
	c.compact, err = jsontext.AppendFormat(c.compact[:0], text, jsontext.PreserveRawStrings(true))
	return c.compact, err == nil
}

func (c *jsonChecker) notes() []string {
	if c.mended.count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("A lone surrogate escape (half of a character such as an emoji) is read as U+FFFD in %s.", c.mended)}
}

const escapeBytes = len(`\ud83d`)

// mendSurrogates replaces each escape of half a surrogate pair, in a copy of text.
func mendSurrogates(text []byte) (mended []byte, changed bool) {
	for at := 0; at < len(text); at += 2 {
		skipped := bytes.IndexByte(text[at:], '\\')
		if skipped < 0 {
			break
		}
		at += skipped
		first := escapedUnit(text[at:])
		switch {
		case !utf16.IsSurrogate(first):
		case utf16.DecodeRune(first, escapedUnit(text[at+escapeBytes:])) != utf8.RuneError:
			at += escapeBytes
		default:
			if !changed {
				text, changed = bytes.Clone(text), true
			}
			copy(text[at:], `\ufffd`)
		}
	}
	return text, changed
}

// escapedUnit reads the \uXXXX at the start of text, or returns 0.
func escapedUnit(text []byte) rune {
	if len(text) < escapeBytes || !bytes.HasPrefix(text, []byte(`\u`)) {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[2:escapeBytes]), 16, 16)
	return rune(unit)
}
