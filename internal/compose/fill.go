package compose

import (
	"strings"

	"github.com/cbroglie/mustache"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/io/record"
)

// A filling gathers the values of one row for a template.
type filling struct {
	how     matching
	failure *record.Failure
	// used are the row's own fields that were read, and blank those that were filled in as nothing.
	used  []identity.Value
	blank []string
	// hasText says that something other than white space was filled in.
	hasText bool
	// size is roughly how much has been filled in. Nested sections can multiply a small row.
	size int
}

const maxFilled = 128 << 20

// A context is what the library renders: a text for each variable, and a list of contexts for each section.
type context map[string]any

func (f *filling) render(t *template, row scope) string {
	if !t.varies() {
		return t.text
	}
	values := context{}
	if f.fill(values, t.tags, []scope{row}); f.failure != nil {
		return ""
	}
	text, err := t.layout.Render(values)
	if err != nil {
		f.failure = invalid("%v", err)
	}
	return text
}

// fill goes on after a missing field, so that the audit learns of every other one.
func (f *filling) fill(values context, tags []tag, scopes []scope) {
	for i := range tags {
		t := &tags[i]
		value, depth, missing := t.field.in(scopes, f.how)
		text := textOf(value)
		if value != nil && depth == 0 {
			f.use(identity.Value{Name: t.field.path, Kind: value.Kind(), Text: text})
		}
		const perTag = 64
		switch f.size += len(text) + perTag; {
		case f.size > maxFilled:
			f.failure = fail(record.TooLong, "%s makes more than %d MB of this row", t.field.flag, maxFilled>>20)
			return
		case t.kind != mustache.Variable:
			f.fillSection(values, t, f.items(value, text), scopes)
		case missing != nil:
			if f.failure == nil {
				f.failure = missing
			}
		case isBlank(text):
			values[t.key], f.blank = text, append(f.blank, t.field.path)
		default:
			values[t.key], f.hasText = text, true
		}
	}
}

func (f *filling) use(value identity.Value) {
	for _, known := range f.used {
		if known.Name == value.Name {
			return
		}
	}
	f.used = append(f.used, value)
}

// items returns what a section is repeated for: a list's items, or any other value that says something.
func (f *filling) items(value jsontext.Value, text string) members {
	switch kind := value.Kind(); {
	case kind == '[':
		return appendMembers(nil, value)
	case kind == 'f' || isBlank(text) || f.how == loosely && strings.EqualFold(text, "false"):
		return nil
	}
	return members{{value: value}}
}

func (f *filling) fillSection(values context, t *tag, items members, scopes []scope) {
	// Sections of the same name share their contexts.
	contexts, _ := values[t.key].([]context)
	for len(contexts) < len(items) {
		contexts = append(contexts, context{})
	}
	values[t.key] = contexts
	if t.kind == mustache.InvertedSection {
		if len(items) == 0 {
			f.fill(values, t.inner, scopes)
		}
		return
	}
	for i := 0; i < len(items) && f.size <= maxFilled; i++ {
		f.fill(contexts[i], t.inner, append(scopes, newScope(items[i].value)))
	}
}
