package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/plan"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

// stdio stands for standard input or output.
const stdio = "-"

// settings is what the flags and variables say.
type settings struct {
	job runner.Job
	// request points at the job's Defaults while variables are read, and then at its Overrides.
	request       *record.Settings
	where         where
	planning      plan.Options
	output, shard string
	// onePrice says that --price gave none for output.
	onePrice                     bool
	dryRun, quiet, verbose, json bool

	// sources maps each flag that was given to how it was: "--rpm" or "BATCHLLM_RPM".
	sources map[string]string
	notices []runner.Notice
}

func (in *invocation) readSettings() error {
	in.sources = map[string]string{}
	in.request = &in.job.Defaults
	for _, o := range in.command.options() {
		if err := in.readVariable(o); err != nil {
			return err
		}
	}
	in.request = &in.job.Overrides
	for _, flag := range in.typed {
		if err := in.apply(flag, flag.String()); err != nil {
			return err
		}
	}
	return in.checkTogether()
}

func (in *invocation) readVariable(o *option) error {
	if !o.group.variables || in.wasTyped(o.name) {
		return nil
	}
	text := strings.TrimSpace(in.getenv(o.variable()))
	if text == "" {
		return nil
	}
	for _, value := range o.variableValues(text) {
		if err := in.apply(assignment{o, value}, o.variable()); err != nil {
			return err
		}
	}
	return nil
}

func (in *invocation) wasTyped(flag string) bool {
	return slices.ContainsFunc(in.typed, func(typed assignment) bool { return typed.name == flag })
}

func (s *settings) apply(flag assignment, source string) error {
	s.sources[flag.name] = source
	if err := flag.set(s, flag.value); err != nil {
		return flag.fault(source, flag.value, err)
	}
	return nil
}

// checkTogether refuses flags that contradict each other.
func (s *settings) checkTogether() error {
	rows, delays := s.job.Rows, s.job.Retries.Backoff
	switch {
	case s.quiet && s.verbose:
		return errors.New("--quiet and --verbose contradict each other; use one")
	case rows.Template != "" && rows.Field != "":
		return errors.New("--template and --field both give a row's text; use one")
	case s.job.Select.Limit > 0 && s.job.Select.Random > 0:
		return errors.New("--limit and --random both pick the rows of a trial; use one")
	case rows.Overlap > 0 && rows.Chunk == 0:
		return errors.New("--overlap needs --chunk")
	case rows.Overlap > 0 && rows.Overlap >= rows.Chunk:
		return errors.New("--overlap must be less than --chunk")
	case s.job.Detach && !s.job.BatchAPI:
		return errors.New("--detach needs --batch-api")
	case delays.Max > 0 && delays.Base > delays.Max:
		return fmt.Errorf("%s must not be more than %s", s.sources["base-delay"], s.sources["max-delay"])
	}
	return nil
}

func (s *settings) note(level runner.Level, topic, message string) {
	s.notices = append(s.notices, runner.Notice{At: time.Now(), Level: level, Topic: topic, Message: message})
}

func (s *settings) addParam(text string) error {
	key, value, found := strings.Cut(text, "=")
	if key = strings.TrimSpace(key); !found || key == "" {
		return errors.New("use KEY=JSON, such as top_p=0.9")
	}
	compact := jsontext.Value(value)
	if err := compact.Compact(); err != nil || !compact.IsValid() {
		return fmt.Errorf(`the value is not JSON; a string needs its own quotes, as in --param '%s="text"'`, key)
	}
	if s.request.Params == nil {
		s.request.Params = map[string]jsontext.Value{}
	}
	s.request.Params[key] = compact
	return nil
}

func (s *settings) setPrice(text string) error {
	input, output, both := strings.Cut(strings.ReplaceAll(text, "$", ""), ",")
	if s.onePrice = !both; s.onePrice {
		output = "0"
	}
	var price planner.Price
	var inputErr, outputErr error
	price.Input, inputErr = number(input)
	price.Output, outputErr = number(output)
	if inputErr != nil || outputErr != nil || strings.Contains(output, ",") {
		return errors.New("use IN,OUT in dollars per million tokens, such as 0.25,2")
	}
	s.job.Money.Price = &price
	return nil
}

func (s *settings) setMaxErrors(text string) (err error) {
	rerun := &s.job.Rerun
	rerun.MaxErrors, rerun.MaxErrorShare = 0, 0
	if strings.HasSuffix(text, "%") {
		rerun.MaxErrorShare, err = fraction(text)
	} else if rerun.MaxErrors, err = countOrZero(text); err != nil {
		err = errors.New("use a number of rows or a percentage, such as 10 or 0.5%")
	}
	return err
}

func (s *settings) addKeptFields(text string) error {
	kept := &s.job.Output.KeepFields
	if text == "none" {
		*kept = []string{}
		return nil
	}
	fields, err := names(text)
	*kept = append(*kept, fields...)
	return err
}
