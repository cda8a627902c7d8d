package compose

import (
	"bytes"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/io/record"
)

// A draft is one row on its way to a request.
type draft struct {
	*Composer
	top scope
	row Row

	// What the row says: its settings, and either a text, a conversation or a Responses body's input.
	own      settings
	text     string
	system   []record.Message
	turns    []record.Message
	input    jsontext.Value
	textPath string
	// source is the part of all that which the row, and not the job, is the author of.
	source identity.Source
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func (c *Composer) newDraft(raw jsontext.Value) *draft {
	d := drafts.Get().(*draft)
	raw = bytes.TrimSpace(raw)
	d.Composer, d.top = c, scope{raw, appendMembers(d.top.members, raw)}
	d.row.Request.Kind, d.source.Kind, d.row.wording = c.options.Kind, c.options.Kind, c.wording
	return d
}

func (d *draft) release() {
	clear(d.top.members)
	*d = draft{top: scope{members: d.top.members[:0]}}
	drafts.Put(d)
}

func (d *draft) compose() *record.Failure {
	noID := d.readID()
	if failure := d.checkUpstream(); failure != nil {
		return failure
	}
	failure := d.readText()
	d.settle()
	if d.options.Kind == record.Embed {
		failure = d.finishEmbedding(failure)
	} else {
		failure = d.finishChat(failure)
	}
	if failure != nil {
		return failure
	}
	return noID
}

func (d *draft) lookUp(field *reference) (jsontext.Value, *record.Failure) {
	value, _, missing := field.in([]scope{d.top}, d.how)
	return value, missing
}

func (d *draft) readID() (missing *record.Failure) {
	if d.id != nil {
		d.row.ID, missing = d.lookUp(d.id)
		return missing
	}
	for _, how := range [...]matching{exactly, d.how} {
		for _, name := range [...]string{"id", "custom_id"} {
			if id := d.top.members.match(name, how); isSet(id) {
				d.row.ID = id
				return nil
			}
		}
	}
	return nil
}

func (d *draft) readText() *record.Failure {
	switch kind := d.top.value.Kind(); {
	case kind == 'n':
		return fail(record.EmptyInput, "the row is null")
	case kind != '{' && kind != '"' && (kind != '[' || d.template == nil && d.field == nil):
		return invalid("a row must be a JSON object or a string, not %s", excerpt(d.top.value))
	case d.template != nil:
		return d.readTemplate()
	case d.field != nil:
		value, missing := d.lookUp(d.field)
		if missing != nil {
			return missing
		}
		if d.options.Kind == record.Chat && isConversation(value) {
			d.notes.add(noteConversation, d.field.path)
		}
		return d.takeText(d.field.path, value)
	case kind == '"':
		return d.takeText("", d.top.value)
	}
	return d.readShape()
}

// takeText makes a value the row's text. An empty one will do beside a picture.
func (d *draft) takeText(path string, value jsontext.Value) *record.Failure {
	d.text, d.textPath = textOf(value), path
	d.source.Text = d.text
	switch {
	case !isBlank(d.text) || d.image != nil:
		return nil
	case path == "":
		return fail(record.EmptyInput, "the text is empty")
	}
	return fail(record.EmptyInput, "%q is empty", path)
}

func (d *draft) readTemplate() *record.Failure {
	f := filling{how: d.how}
	d.text = f.render(d.template, d.top)
	if len(f.used) > 0 {
		d.textPath = slices.MaxFunc(f.used, func(a, b identity.Value) int { return len(a.Text) - len(b.Text) }).Name
	}
	switch {
	case f.failure != nil:
		return f.failure
	case d.image == nil && (isBlank(d.text) || d.template.fillsIn && !f.hasText):
		return fail(record.EmptyInput, "every field that --template uses is empty")
	case d.template.hasOneField && len(f.used) == 1 && f.used[0].Kind == '"':
		// The text of a lone field is the row's text, as it would be with no template around it.
		d.source.Text = f.used[0].Text
		f.used = nil
	}
	d.keep(&f)
	return nil
}

// keep adds what was filled in to the row's own text, in an order that no rewording changes.
func (d *draft) keep(f *filling) {
	slices.SortFunc(f.used, identity.Value.Compare)
	d.source.Values = append(d.source.Values, f.used...)
	for _, name := range f.blank {
		d.notes.add(noteEmpty, name)
	}
}
