package cli

import (
	"context"
	"fmt"
	"strings"
)

// Each script takes the case arms for flags' values, the commands, and the case arms for commands' flags.
var completionScripts = map[string]string{
	"bash": `_batchllm() {
  local current=${COMP_WORDS[COMP_CWORD]} choices=
  case ${COMP_WORDS[COMP_CWORD-1]} in
%s  esac
  if ((COMP_CWORD == 1)); then
    choices='%s'
  elif [[ $current == -* ]]; then
    case ${COMP_WORDS[1]} in
%s    esac
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$current"))
}
complete -o default -F _batchllm batchllm
`,
	"zsh": `#compdef batchllm
_batchllm() {
  local choices=
  case $words[CURRENT-1] in
%s  esac
  if ((CURRENT == 2)); then
    choices='%s'
  elif [[ $PREFIX == -* ]]; then
    case $words[2] in
%s    esac
  fi
  if [[ -n $choices ]]; then compadd -- ${=choices}; else _files; fi
}
if [[ $funcstack[1] == _batchllm ]]; then _batchllm "$@"; else compdef _batchllm batchllm; fi
`,
}

func (in *invocation) completion(_ context.Context, args []string) error {
	shell, err := in.command.only(args, "shell")
	if err != nil {
		return err
	}
	script, ok := completionScripts[shell]
	if !ok {
		return fmt.Errorf("there is no completion for %q; use bash or zsh", shell)
	}
	var values, flags strings.Builder
	values.WriteString(caseArm("completion", []string{"bash", "zsh"}))
	for _, o := range allOptions {
		values.WriteString(caseArm(dashed(o.name), o.choices()))
	}
	for _, c := range commands() {
		own := []string{"--help"}
		for _, o := range c.options() {
			own = append(own, dashed(o.name))
		}
		flags.WriteString("  " + caseArm(c.name, own))
	}
	return in.print(fmt.Sprintf(script, values.String(), strings.Join(commandNames(0), " ")+" help --help --version", flags.String()))
}

func caseArm(pattern string, choices []string) string {
	if len(choices) == 0 {
		return ""
	}
	return fmt.Sprintf("    %s) choices='%s' ;;\n", pattern, strings.Join(choices, " "))
}

// choices lists the values of a flag that has only a few.
func (o *option) choices() []string {
	switch {
	case o.name == "provider":
		return providerNames()
	case strings.Contains(o.placeholder, "|") && o.placeholder == strings.ToLower(o.placeholder):
		return strings.Split(o.placeholder, "|")
	default:
		return nil
	}
}
