package compose

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/io/record"
)

// takeSystem takes a row's top-level system prompt: text, or Anthropic's list of blocks.
func (d *draft) takeSystem(value jsontext.Value) *record.Failure {
	message := record.Message{Role: "system"}
	if !setContent(&message, value) {
		return invalid("the system prompt must be text, not %s", excerpt(value))
	}
	if !isEmpty(&message) {
		d.system = append(d.system, message)
	}
	return nil
}

func (d *draft) takeMessages(value jsontext.Value) *record.Failure {
	if isSet(value) && value.Kind() != '[' {
		return invalid(`"messages" must be a list of {"role", "content"} objects, not %s`, excerpt(value))
	}
	var buffer [8]member
	items := appendMembers(buffer[:0], value)
	messages := make([]record.Message, len(items))
	for i, item := range items {
		if problem := readMessage(&messages[i], item.value); problem != "" {
			return invalid("message %d %s", i+1, problem)
		}
	}
	first := slices.IndexFunc(messages, func(m record.Message) bool { return m.Role != "system" && m.Role != "developer" })
	first = max(first, 0) // a conversation of system messages alone is the row's text, and no flag replaces it
	d.system, d.turns = append(d.system, messages[:first]...), messages[first:]
	if last := lastUserTurn(d.turns); len(d.turns) == 0 || d.image == nil && isEmpty(&d.turns[last]) {
		return fail(record.EmptyInput, `"messages" has no text to answer`)
	}
	if last := d.turns[len(d.turns)-1]; last.Role == "assistant" {
		d.notes.add(noteEndsInAnswer, last.Role)
	}
	if m := &d.turns[0]; len(d.turns) == 1 && m.Role == "user" && m.Parts == nil && m.Extra == nil {
		d.source.Text = m.Text // as for a prompt row
	} else {
		d.source.Messages = d.turns
	}
	return nil
}

// lastUserTurn returns the last turn of all if none is the user's.
func lastUserTurn(turns []record.Message) int {
	for i := range slices.Backward(turns) {
		if turns[i].Role == "user" {
			return i
		}
	}
	return len(turns) - 1
}

func readMessage(message *record.Message, value jsontext.Value) (problem string) {
	var buffer [4]member
	var content jsontext.Value
	for _, m := range appendMembers(buffer[:0], value) {
		switch {
		case string(m.name) == "role" && m.value.Kind() == '"':
			message.Role = textOf(m.value)
		case string(m.name) == "content":
			content = m.value
		case isSet(m.value): // a table's export gives every message every member, as null
			message.Extra = append(message.Extra, record.Param{Name: string(m.name), Value: m.value})
		}
	}
	slices.SortFunc(message.Extra, byName)
	switch {
	case message.Role == "":
		return `must be an object with a "role" and a "content", not ` + excerpt(value)
	case content == nil && message.Role == "user":
		return `has no "content": ` + excerpt(value)
	case !setContent(message, content):
		return `must have text or a list of parts as its "content", not ` + excerpt(content)
	}
	return ""
}

var null = jsontext.Value("null")

func setContent(message *record.Message, content jsontext.Value) (ok bool) {
	switch {
	case !isSet(content):
		message.Parts = null
	case content.Kind() == '"':
		message.Text = textOf(content)
	case content.Kind() == '[':
		message.Parts = content
	default:
		return false
	}
	return true
}

// isEmpty reports whether a message holds nothing but blank text.
func isEmpty(message *record.Message) bool {
	return isBlank(message.Text) && !slices.ContainsFunc(appendMembers(nil, message.Parts), func(part member) bool {
		text := newScope(part.value).members.get("text")
		return text == nil || !isBlank(textOf(text))
	})
}

func (d *draft) takeResponsesInput(value jsontext.Value) *record.Failure {
	var content record.Message
	switch {
	case !setContent(&content, value):
		return invalid(`"input" must be text or a list, not %s`, excerpt(value))
	case isEmpty(&content):
		return fail(record.EmptyInput, `"input" is empty`)
	case d.image != nil:
		return invalid("--image cannot add to a body for the Responses API; put the picture in the body")
	}
	d.input, d.source.Messages = value, []record.Message{content}
	return nil
}

// finishChat goes on after a failure of the text, so that the audit learns of every field.
func (d *draft) finishChat(failure *record.Failure) *record.Failure {
	system, systemFailure := d.chooseSystem()
	pictures, pictureFailure := d.readPictures()
	if failure = cmp.Or(failure, systemFailure, pictureFailure); failure != nil {
		return failure
	}
	if len(d.system) > 0 {
		d.source.Messages = slices.Concat(d.system, d.source.Messages)
	}
	request := &d.row.Request
	if d.input != nil {
		request.Params = withParam(slices.Clone(request.Params), "input", d.input)
		if len(system) > 0 {
			request.Params = withParam(request.Params, "instructions", contentOf(&system[0]))
		}
		return nil
	}
	request.Messages = append(make([]record.Message, 0, len(system)+max(1, len(d.turns))), system...)
	if request.Messages = append(request.Messages, d.turns...); d.turns == nil {
		request.Messages = append(request.Messages, record.Message{Role: "user", Text: d.text})
	}
	if pictures == nil {
		return nil
	}
	turn := &request.Messages[lastUserTurn(request.Messages)]
	if len(request.Messages) == 1 && isEmpty(turn) {
		return invalid("there is a picture but no question about it; add --template 'Describe this picture.' or --system")
	}
	attach(turn, pictures)
	return nil
}

// chooseSystem returns the override, else the row's own system messages, else the default.
func (d *draft) chooseSystem() ([]record.Message, *record.Failure) {
	chosen := &d.overrides
	if chosen.system == nil {
		if chosen = &d.defaults; len(d.system) > 0 || chosen.system == nil {
			return d.system, nil
		}
	}
	d.row.wording = chosen.wording
	system := chosen.fixed
	if chosen.system.varies() {
		f := filling{how: d.how}
		text := f.render(chosen.system, d.top)
		if f.failure != nil {
			return nil, f.failure
		}
		// The mark keeps these fields apart from the template's.
		d.source.Values = append(d.source.Values, identity.Value{})
		d.keep(&f)
		system = systemMessages(text)
	}
	if len(d.system) > 0 && (len(d.system) != len(system) || d.system[0].Text != system[0].Text) {
		d.overridden(record.SettingSystem)
	}
	return system, nil
}

func systemMessages(text string) []record.Message {
	if isBlank(text) {
		return nil
	}
	return []record.Message{{Role: "system", Text: text}}
}

func contentOf(message *record.Message) jsontext.Value {
	if message.Parts != nil {
		return message.Parts
	}
	return quote(message.Text)
}

// appendTurns continues the input of a body for the Responses API.
func appendTurns(input jsontext.Value, turns []record.Message) jsontext.Value {
	items := appendMembers(nil, input)
	if input.Kind() == '"' {
		turns = slices.Concat([]record.Message{{Role: "user", Text: textOf(input)}}, turns)
	}
	for i := range turns {
		item := members{{[]byte("role"), quote(turns[i].Role)}, {[]byte("content"), contentOf(&turns[i])}}
		items = append(items, member{value: item.encode('{')})
	}
	return items.encode('[')
}
