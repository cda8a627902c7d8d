package compose

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// textFields are the fields that can hold a row's text in each kind of job, by precedence.
var textFields = [...][2]string{record.Chat: {"messages", "prompt"}, record.Embed: {"input", "text"}}

// readShape reads an object by the names of its fields.
func (d *draft) readShape() *record.Failure {
	// Other spellings count only in a row that spells its text that way too:
	// beside "prompt", a "Temperature" is more likely the weather.
	how := exactly
	name, value := d.findText(how)
	if !isSet(value) {
		if envelope, body := d.findEnvelope(); body != nil {
			return d.readBody(envelope, body)
		}
	}
	if value == nil || d.options.Table {
		how = d.how
		name, value = d.findText(how)
	}
	// An earlier job's "input" and "model" tell of its own request, and ask for no new one.
	if (value == nil || name == "input") && d.image == nil && d.isResult() {
		return invalid("this is a line of batchllm's output; %s", d.nameTheText())
	}
	if value == nil && d.image == nil {
		return d.noText()
	}
	if envelope, body := d.findEnvelope(); body != nil {
		d.notes.add(noteIsData, envelope)
	}
	if failure := d.takeFields(how, name == "messages"); failure != nil {
		return failure
	}
	if d.options.Kind == record.Embed {
		return d.takeEmbeddingInput(name, value)
	}
	return d.takeChat(name, value, how)
}

func (d *draft) takeChat(name string, value jsontext.Value, how matching) *record.Failure {
	if failure := d.takeSystem(d.findSystem(how)); failure != nil {
		return failure
	}
	switch {
	case name == "messages" && d.options.Table:
		return d.takeMessages(readCell(value, aList))
	case name == "messages":
		return d.takeMessages(value)
	case isSet(value) && value.Kind() != '"':
		return notAPrompt(value)
	}
	return d.takeText(name, value)
}

// findText prefers a field that holds something, since a table gives every row every column.
func (d *draft) findText(how matching) (name string, value jsontext.Value) {
	holdsSomething := func(value jsontext.Value) bool { return isSet(value) && string(value) != `""` }
	for _, candidate := range textFields[d.options.Kind] {
		switch found := d.top.members.match(candidate, how); {
		case found == nil:
		case !holdsSomething(value):
			name, value = candidate, found
		case holdsSomething(found):
			d.notes.add(noteIsData, candidate)
		}
	}
	return name, value
}

func (d *draft) findSystem(how matching) jsontext.Value {
	index := d.top.members.find("system", d.how)
	if index < 0 {
		return nil
	}
	found := d.top.members[index]
	if how == exactly && string(found.name) != "system" {
		d.notes.add(noteIsData, string(found.name))
		return nil
	}
	return found.value
}

func (d *draft) findEnvelope() (name string, body jsontext.Value) {
	for _, name := range [...]string{"body", "params"} {
		if body := d.top.members.get(name); body.Kind() == '{' {
			return name, body
		}
	}
	return "", nil
}
