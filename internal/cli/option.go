package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/batchllm/batchllm/internal/human"
)

// An option is one flag: how it is shown, where it applies, and what it sets.
type option struct {
	name string
	// placeholder stands for the value in help. A switch has none.
	placeholder string
	scope       scope
	usage       string
	set         setter
	group       *group
}

type setter func(s *settings, value string) error

// A group is a heading of the help.
type group struct {
	title string
	// variables says that each of its flags has a BATCHLLM_* variable.
	variables bool
	options   []*option
}

var allOptions = func() []*option {
	var all []*option
	for _, g := range groups {
		for _, o := range g.options {
			o.group = g
			all = append(all, o)
		}
	}
	return all
}()

func newOption(name, placeholder string, in scope, set setter, usage string) *option {
	return &option{name: name, placeholder: placeholder, scope: in, set: set, usage: usage}
}

var shortNames = map[string]string{"o": "output", "q": "quiet", "v": "verbose"}

func optionNamed(name string) *option {
	if long, ok := shortNames[name]; ok {
		name = long
	}
	if i := slices.IndexFunc(allOptions, func(o *option) bool { return o.name == name }); i >= 0 {
		return allOptions[i]
	}
	return nil
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

func (o *option) String() string {
	if o.name == "output" {
		return "-o"
	}
	return dashed(o.name)
}

func (o *option) isSwitch() bool { return o.placeholder == "" }

func (o *option) variable() string {
	return "BATCHLLM_" + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
}

// variableValues splits the variable of a flag that can be repeated.
func (o *option) variableValues(text string) []string {
	switch o.name {
	case "base-url", "api-key-env":
		return strings.Fields(text)
	case "header":
		return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	default:
		return []string{text}
	}
}

// fault words a bad value, which it shows unless the value may hold a secret.
func (o *option) fault(source, value string, err error) error {
	if o.name == "base-url" || o.name == "api-key-env" || o.name == "header" {
		return fmt.Errorf("%s: %w", source, err)
	}
	return fmt.Errorf("%s %q: %w", source, human.Clip(value, 60), err)
}

// into makes a setter of a parser and the field that it fills.
func into[T any](parse func(string) (T, error), field func(*settings) *T) setter {
	return func(s *settings, value string) error {
		parsed, err := parse(value)
		if err == nil {
			*field(s) = parsed
		}
		return err
	}
}

// appended is into for a list, to which each use of the flag adds.
func appended[T any](parse func(string) ([]T, error), field func(*settings) *[]T) setter {
	return func(s *settings, value string) error {
		parsed, err := parse(value)
		*field(s) = append(*field(s), parsed...)
		return err
	}
}

// optional makes a parser for a field that is nil until it is given.
func optional[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(value string) (*T, error) {
		parsed, err := parse(value)
		return &parsed, err
	}
}
