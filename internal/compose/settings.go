package compose

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/io/record"
)

// settings are what one party, the row or the job, says about a request.
type settings struct {
	model                 string
	maxTokens, dimensions int
	capName               string
	// params are sorted by name.
	params []record.Param
}

// A layer is the job's defaults or its overrides.
type layer struct {
	settings
	system *template
	// fixed is the system message, if that is the same for every row.
	fixed   []record.Message
	wording identity.Wording
}

func (c *Composer) newLayer(given record.Settings) (l layer, err error) {
	for _, name := range slices.Sorted(maps.Keys(given.Params)) {
		if err := l.setParam(c.options.Kind, name, given.Params[name]); err != nil {
			return l, err
		}
	}
	slices.SortFunc(l.params, byName)
	if given.MaxTokens < 0 || given.Dimensions < 0 {
		return l, errors.New("--max-tokens and --dimensions cannot be negative")
	}
	l.model = cmp.Or(given.Model, l.model)
	if c.options.Kind == record.Embed {
		l.dimensions = cmp.Or(given.Dimensions, l.dimensions)
		return l, nil
	}
	l.maxTokens = cmp.Or(given.MaxTokens, l.maxTokens)
	if given.Temperature != nil {
		value, err := json.Marshal(*given.Temperature)
		if err != nil {
			return l, fmt.Errorf("--temperature %v is not a number that can be sent", *given.Temperature)
		}
		l.params = withParam(l.params, "temperature", value)
	}
	l.wording = identity.NewWording(given.System, c.options.Template)
	l.system, err = c.compile("--system", given.System)
	l.fixed = systemMessages(l.system.constant())
	return l, err
}

func (l *layer) setParam(kind record.Kind, name string, given jsontext.Value) error {
	value, err := jsontext.AppendFormat(nil, given)
	switch {
	case err != nil:
		return fmt.Errorf("the value of --param %q is not valid JSON; put text in double quotes", name)
	case name == "messages" || name == "input" || name == "system" || name == "instructions":
		return fmt.Errorf("--param cannot set %q; use --template, --field or --system", name)
	case isOurs(name) && jsontext.Value(value).Kind() == 't':
		return fmt.Errorf("--param %s=true cannot be honoured, since batchllm waits for whole answers; leave it out", name)
	}
	if failure := l.set(kind, name, value); failure != nil {
		return fmt.Errorf("--param: %w", failure)
	}
	return nil
}

// isOurs reports whether a member decides how the reply travels, which is not the row's to say.
func isOurs(name string) bool {
	return name == "stream" || name == "stream_options" || name == "background" || name == "encoding_format"
}

// set takes one member of a request's body. It leaves the params unsorted.
func (s *settings) set(kind record.Kind, name string, value jsontext.Value) (failure *record.Failure) {
	isCap := name == "max_tokens" || name == "max_completion_tokens" || name == "max_output_tokens"
	switch {
	case isOurs(name):
	case name == "model":
		if isSet(value) && value.Kind() != '"' {
			return invalid(`"model" must be text, not %s`, excerpt(value))
		}
		s.model = strings.TrimSpace(textOf(value))
	case isCap && kind == record.Chat:
		// Of two caps, the newer name is the one that providers obey.
		if isSet(value) && (s.capName == "" || name != "max_tokens") {
			s.capName = name
			s.maxTokens, failure = positive(name, value)
		}
	case name == "dimensions" && kind == record.Embed:
		if isSet(value) {
			s.dimensions, failure = positive(name, value)
		}
	default:
		s.params = append(s.params, record.Param{Name: name, Value: value})
	}
	return failure
}

func positive(name string, value jsontext.Value) (int, *record.Failure) {
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil || number < 1 || number > math.MaxInt32 || number != math.Trunc(number) {
		return 0, invalid("%q must be a whole number above 0, not %s", name, excerpt(value))
	}
	return int(number), nil
}

func byName(a, b record.Param) int { return strings.Compare(a.Name, b.Name) }

func findParam(params []record.Param, name string) (int, bool) {
	return slices.BinarySearchFunc(params, record.Param{Name: name}, byName)
}

// withParam sets a value among sorted params, in place.
func withParam(params []record.Param, name string, value jsontext.Value) []record.Param {
	at, found := findParam(params, name)
	if found {
		params[at].Value = value
		return params
	}
	return slices.Insert(params, at, record.Param{Name: name, Value: value})
}

// settle puts the row's settings between the job's defaults and its overrides.
func (d *draft) settle() {
	request, own, defaults, overrides := &d.row.Request, &d.own, &d.defaults, &d.overrides
	request.Model = choose(d, record.SettingModel, overrides.model, own.model, defaults.model)
	request.MaxTokens = choose(d, record.SettingMaxTokens, overrides.maxTokens, own.maxTokens, defaults.maxTokens)
	request.Dimensions = choose(d, record.SettingDimensions, overrides.dimensions, own.dimensions, defaults.dimensions)
	request.CapName = cmp.Or(overrides.capName, own.capName, defaults.capName)
	request.Params = d.settleParams()
	if request.Schema = d.options.Schema; request.Schema == nil {
		return
	}
	if at, found := findParam(request.Params, "response_format"); found {
		request.Params = slices.Delete(slices.Clone(request.Params), at, at+1)
		d.overridden(record.SettingSchema)
	}
}

func choose[T comparable](d *draft, setting record.Setting, override, own, fallback T) T {
	var unset T
	if override != unset && own != unset && override != own {
		d.overridden(setting)
	}
	return cmp.Or(override, own, fallback)
}

func (d *draft) settleParams() []record.Param {
	params := d.own.params
	if len(params) == 0 && len(d.defaults.params) == 0 {
		return slices.Clip(d.overrides.params)
	}
	slices.SortFunc(params, byName)
	for _, param := range d.overrides.params {
		if at, found := findParam(params, param.Name); found && !sameValue(params[at].Value, param.Value) {
			setting := record.SettingParams
			if param.Name == "temperature" {
				setting = record.SettingTemperature
			}
			d.overridden(setting)
		}
		params = withParam(params, param.Name, param.Value)
	}
	for _, param := range d.defaults.params {
		if at, found := findParam(params, param.Name); !found {
			params = slices.Insert(params, at, param)
		}
	}
	return params
}

func sameValue(a, b jsontext.Value) bool {
	return bytes.Equal(a, b) || identity.Equal(a, b)
}

func (d *draft) overridden(setting record.Setting) {
	if !slices.Contains(d.row.Overridden, setting) {
		d.row.Overridden = append(d.row.Overridden, setting)
	}
}
