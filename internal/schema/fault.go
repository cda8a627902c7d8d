package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/batchllm/batchllm/internal/human"
)

const (
	mostFaults   = 3
	longestFault = 200

	// The validator's arithmetic is exact, so a number such as 1e999999999 would exhaust it.
	mostDigits = 1000
	// Its errors hold their whole path, so their size grows with the square of the depth.
	deepest = 200
)

// parse gives a valid JSON value the form that the validator takes.
func parse(value jsontext.Value) (any, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	for {
		token, err := decoder.ReadToken()
		switch {
		case err != nil:
			return jsonschema.UnmarshalJSON(bytes.NewReader(value))
		case decoder.StackDepth() > deepest:
			return nil, fmt.Errorf("it is nested more than %d deep", deepest)
		case token.Kind() == '0' && tooManyDigits(token.String()):
			return nil, fmt.Errorf("it has a number of more than %s digits", human.Count(mostDigits))
		}
	}
}

func tooManyDigits(number string) bool {
	_, power, _ := strings.Cut(strings.ToLower(number), "e")
	exponent, _ := strconv.Atoi(power) // one out of range reads as the largest
	return len(number) > mostDigits || exponent > mostDigits || exponent < -mostDigits
}

func syntaxFault(err error) string {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "it ends too early"
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("%s at byte %d", brief(syntax.Err.Error()), syntax.ByteOffset)
	}
	return brief(err.Error())
}

// describe words the first few faults of a validation, the same way each time.
func describe(err error) string {
	validation, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return brief(err.Error())
	}
	faults := appendFaults(nil, validation)
	slices.Sort(faults)
	faults = slices.Compact(faults)
	if more := len(faults) - mostFaults; more > 0 {
		faults = append(faults[:mostFaults], fmt.Sprintf("and %s more", human.Count(more)))
	}
	return strings.Join(faults, "; ")
}

func appendFaults(faults []string, validation *jsonschema.ValidationError) []string {
	if len(validation.Causes) == 0 {
		return append(faults, brief(strings.TrimPrefix(validation.Error(), "at '': ")))
	}
	for _, cause := range validation.Causes {
		faults = appendFaults(faults, cause)
	}
	return faults
}

func brief(text string) string { return human.Clean(human.Clip(text, longestFault)) }
