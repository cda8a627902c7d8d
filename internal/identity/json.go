package identity

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// A reader walks a JSON value once, whatever its depth.
type reader struct {
	source  bytes.Buffer
	decoder jsontext.Decoder
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// digestValue hashes a named JSON value by its meaning: white space, escapes,
// the spelling of numbers and, where it cannot matter, the order of members are left out.
func digestValue(member record.Param) digest {
	r := readers.Get().(*reader)
	defer readers.Put(r)
	r.source = *bytes.NewBuffer(member.Value)
	r.decoder.Reset(&r.source)
	sum, err := r.member(member.Name, false)
	if err != nil { // what is not JSON is told apart by its bytes
		return digestText(member.Name + "\x00" + string(member.Value))
	}
	return sum
}

func (r *reader) member(name string, ordered bool) (digest, error) {
	e := newEncoder(domainMember)
	e.text(name)
	err := r.value(e, ordered || keepsOrder(name, r.decoder.PeekKind()))
	return e.sum(), err
}

// keepsOrder reports whether a member holds the user's own JSON, which a model reads
// in the order given: a schema, or the arguments of a tool call.
func keepsOrder(name string, kind jsontext.Kind) bool {
	switch name {
	case "schema", "properties", "parameters", "input_schema", "input", "arguments":
		return kind == '{'
	}
	return false
}

func (r *reader) value(e *encoder, ordered bool) error {
	kind := r.decoder.PeekKind()
	e.number(int(kind))
	if kind == '{' || kind == '[' {
		return r.container(e, kind, ordered)
	}
	token, err := r.decoder.ReadToken()
	switch {
	case err != nil:
		return err
	case kind == '"':
		e.text(token.String())
	case kind == '0':
		e.text(canonicalNumber(token.String()))
	}
	return nil
}

func (r *reader) container(e *encoder, kind jsontext.Kind, ordered bool) error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	var err error
	if kind == '{' {
		err = r.members(e, ordered)
	} else {
		for err == nil && r.decoder.PeekKind() != ']' {
			err = r.value(e, ordered)
		}
	}
	if err != nil {
		return err
	}
	end, err := r.decoder.ReadToken()
	e.number(int(end.Kind()))
	return err
}

func (r *reader) members(e *encoder, ordered bool) error {
	members := make([]digest, 0, 4)
	for r.decoder.PeekKind() != '}' {
		name, err := r.decoder.ReadToken()
		if err != nil {
			return err
		}
		member, err := r.member(name.String(), ordered)
		if err != nil {
			return err
		}
		members = append(members, member)
	}
	if !ordered {
		slices.SortFunc(members, func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
	}
	e.number(len(members))
	for _, member := range members {
		e.digest(member)
	}
	return nil
}

// canonicalNumber spells a number as its significant digits and a power of ten.
// It never goes through a float, which would merge neighbouring seeds.
func canonicalNumber(number string) string {
	mantissa, power, hasPower := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.ParseInt(power, 10, 32)
	if hasPower && err != nil {
		return number
	}
	unsigned := strings.TrimPrefix(mantissa, "-")
	sign := mantissa[:len(mantissa)-len(unsigned)]
	whole, fraction, _ := strings.Cut(unsigned, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return "0"
	}
	exponent += int64(len(padded) - len(digits) - len(fraction))
	return sign + digits + "e" + strconv.FormatInt(exponent, 10)
}

// Equal reports whether two values differ only in spelling.
func Equal(a, b jsontext.Value) bool {
	return digestValue(record.Param{Value: a}) == digestValue(record.Param{Value: b})
}
