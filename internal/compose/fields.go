package compose

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// A requestField is a field that is sent when it stands at the top level of a row.
type requestField struct {
	name string
	// kinds are the kinds of JSON value that it can hold.
	kinds string
}

const (
	aNumber, aText, aTruth = "0", `"`, "tf"
	anObject, aList        = "{", "["
)

// docs/rows.md lists these. Names that datasets often use for data, such as user, store and reasoning, are left out.
var (
	chatFields = []requestField{
		{"model", aText},
		{"max_tokens", aNumber}, {"max_completion_tokens", aNumber}, {"max_output_tokens", aNumber},
		{"temperature", aNumber}, {"top_p", aNumber}, {"top_k", aNumber}, {"min_p", aNumber}, {"seed", aNumber},
		{"presence_penalty", aNumber}, {"frequency_penalty", aNumber}, {"repetition_penalty", aNumber},
		{"stop", aText + aList}, {"stop_sequences", aList}, {"n", aNumber},
		{"logit_bias", anObject}, {"logprobs", aTruth + aNumber}, {"top_logprobs", aNumber},
		{"response_format", anObject}, {"prediction", anObject}, {"output_config", anObject},
		{"tools", aList}, {"tool_choice", aText + anObject}, {"parallel_tool_calls", aTruth},
		{"reasoning_effort", aText}, {"thinking", anObject}, {"verbosity", aText},
		{"service_tier", aText}, {"chat_template_kwargs", anObject},
	}
	embedFields = []requestField{
		{"model", aText}, {"dimensions", aNumber}, {"output_dimension", aNumber}, {"input_type", aText},
	}
)

// A vocabulary finds the request fields of one kind of job by their loosely folded names.
type vocabulary map[string]requestField

func newVocabulary(kind record.Kind) vocabulary {
	fields := chatFields
	if kind == record.Embed {
		fields = embedFields
	}
	v := vocabulary{}
	for _, field := range fields {
		v[string(loosely.appendFolded(nil, field.name))] = field
	}
	return v
}

// takeFields takes the request fields among a row's top-level members. The rest are data.
func (d *draft) takeFields(how matching, hasMessages bool) *record.Failure {
	for i, m := range d.top.members {
		var buffer nameBuffer
		folded := loosely.appendFolded(buffer[:0], string(m.name))
		field, listed := d.vocabulary[string(folded)]
		if !listed {
			switch {
			case string(m.name) == "stream" && m.value.Kind() == 't':
				d.notes.add(noteNotSent, "stream")
			case string(folded) == "systemprompt" && d.options.Kind == record.Chat && d.overrides.system == nil:
				d.notes.add(noteSystemIsData, string(m.name))
			}
			continue
		}
		// Beside a bare prompt, "n" is more often a row's number than a count of answers to pay for.
		isData := field.name == "n" && !hasMessages || field.name == "thinking" && !strings.HasPrefix(textOf(m.value), "{")
		if isData || d.top.members.find(field.name, how) != i {
			d.notes.add(noteIsData, string(m.name))
			continue
		}
		if failure := d.takeField(field, m); failure != nil {
			failure.Message += "; if it is only data, name the text with --field or --template"
			return failure
		}
	}
	return nil
}

func (d *draft) takeField(field requestField, m member) *record.Failure {
	value := m.value
	if d.options.Table {
		value = readCell(value, field.kinds)
	}
	switch {
	case !isSet(value):
		return nil
	case strings.IndexByte(field.kinds, byte(value.Kind())) < 0:
		return invalid("%q must be %s, not %s", m.name, describeKind(field.kinds[0]), excerpt(m.value))
	}
	return d.own.set(d.options.Kind, field.name, value)
}

func describeKind(kind byte) string {
	switch kind {
	case '0':
		return "a number such as 100 or 0.5"
	case 't':
		return "true or false"
	case '{':
		return "a JSON object"
	case '[':
		return "a JSON list"
	}
	return "text"
}

// readCell returns the value that a table's cell spells, if that is of one of the kinds,
// nil for an empty cell, and otherwise the cell as it is.
func readCell(cell jsontext.Value, kinds string) jsontext.Value {
	text := strings.TrimSpace(textOf(cell))
	if text == "" {
		return nil
	}
	if strings.Contains(kinds, aTruth) {
		text = strings.ToLower(text)
	}
	value := jsontext.Value(text)
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case value.Kind() != '"' && value.IsValid() && strings.IndexByte(kinds, byte(value.Kind())) >= 0:
		return value
	case strings.Contains(kinds, aNumber) && err == nil && math.Abs(number) < 1<<53: // such as .5 or +1
		return strconv.AppendFloat(nil, number, 'f', -1, 64)
	}
	return cell
}
