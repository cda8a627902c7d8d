package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A commandLine is the arguments sorted by kind. urfave/cli stops looking for flags
// at the first argument that is not one, so they are brought to the front for it.
type commandLine struct {
	command             *command
	flags               []assignment
	arguments           []string
	help, version, json bool
	// err is the first fault. The rest is still read, since --help and --json decide how it is told.
	err error
}

// An assignment is a flag with its value.
type assignment struct {
	*option
	value string
}

func splitLine(args []string) commandLine {
	var line commandLine
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			line.arguments, args = append(line.arguments, args...), nil
		case arg != stdio && strings.HasPrefix(arg, "-"):
			args = line.takeFlag(arg, args)
		default:
			line.takeWord(arg)
		}
	}
	line.checkScopes()
	return line
}

func (l *commandLine) fail(err error) { l.err = cmp.Or(l.err, err) }

func (l *commandLine) takeWord(word string) {
	switch {
	case l.command != nil:
		l.arguments = append(l.arguments, word)
	case word == "help":
		l.help = true
	case word == "version":
		l.version = true
	default:
		if l.command = commandNamed(word); l.command == nil {
			l.fail(fmt.Errorf("there is no command %q%s", word, suggest(word, "", commandNames(0))))
		}
	}
}

// takeFlag reads one flag, with its value if that comes next, and returns what is left.
func (l *commandLine) takeFlag(arg string, rest []string) []string {
	name, value, attached := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	o := optionNamed(name)
	switch {
	case name == "help" || name == "h":
		l.help = true
	case name == "version":
		l.version = true
	case o == nil:
		l.fail(l.unknownFlag(name))
	case attached:
		l.add(o, value)
	case o.isSwitch():
		l.add(o, "true")
	case len(rest) == 0 || isFlag(rest[0]):
		l.fail(fmt.Errorf("%s needs a value: %s %s", o, o, o.placeholder))
	default:
		l.add(o, rest[0])
		return rest[1:]
	}
	return rest
}

func (l *commandLine) add(o *option, value string) {
	l.flags = append(l.flags, assignment{o, value})
	l.json = l.json || o.name == "json" && value == "true"
}

// isFlag tells a forgotten value from one that merely starts with a dash.
func isFlag(arg string) bool {
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return strings.HasPrefix(arg, "-") && optionNamed(name) != nil
}

func (l *commandLine) unknownFlag(name string) error {
	if slices.Contains([]string{"api-key", "apikey", "api_key", "key", "token"}, name) {
		return errors.New("no flag takes a key, since other users can read a command line: put it in a variable, and name that with --api-key-env NAME")
	}
	// A space or a colon means that a value, perhaps a secret one, is stuck to the name.
	if end := strings.IndexAny(name, " :"); end >= 0 {
		return fmt.Errorf("--%s and its value must be separate arguments, or joined by =", name[:end])
	}
	options := allOptions
	if l.command != nil {
		options = l.command.options()
	}
	names := []string{"help"}
	for _, o := range options {
		names = append(names, o.name)
	}
	return fmt.Errorf("there is no flag %s%s", dashed(name), suggest(name, "--", names))
}

func (l *commandLine) checkScopes() {
	for _, flag := range l.flags {
		if l.command != nil && flag.scope&l.command.scope == 0 {
			l.fail(fmt.Errorf("%s is a flag of %s, not of %s", flag.option, listed(commandNames(flag.scope), "and"), l.command.name))
		}
	}
}

func (l *commandLine) flagsFirst() []string {
	args := []string{"batchllm", l.command.name}
	for _, flag := range l.flags {
		args = append(args, "--"+flag.name+"="+flag.value)
	}
	return append(append(args, "--"), l.arguments...)
}

// A recorder is a flag's value for urfave/cli. It keeps what was typed whole and in
// order, apart from variables: commas split nothing, and pools pair flags by position.
type recorder struct {
	option *option
	typed  *[]assignment
}

func (r recorder) String() string { return "" }

func (r recorder) Set(value string) error {
	*r.typed = append(*r.typed, assignment{r.option, value})
	return nil
}
