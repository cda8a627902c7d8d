package compose

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cbroglie/mustache"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/io/record"
)

// A template is a text with {{fields}}. The library lays it out, but names are looked up here,
// since the library has no list indexes and can be made strict only for the whole process.
type template struct {
	layout *mustache.Template
	tags   []tag
	// text is the whole result when there are no tags.
	text string
}

type tag struct {
	kind mustache.TagType
	// key is the tag's name in the layout.
	key   string
	field *reference
	inner []tag
}

// The layout is written with bytes that valid text cannot hold. So braces that
// are not a tag stay text, and the library sees no dots that it would follow.
const (
	opener, closer = "\xfb", "\xfc"
	dot, variable  = "\xfd", "\xfe"

	literalBraces = `{{"{{"}}`
)

// tagPattern does not match what only looks like a tag, such as the {{"a": 1}} of a JSON example.
var tagPattern = sync.OnceValue(func() *regexp.Regexp {
	const name = `[ \t]*[^\s{}"'\\][^{}"\\\n]*`
	return regexp.MustCompile(regexp.QuoteMeta(literalBraces) + `|\{\{\{` + name + `\}\}\}|\{\{![^}]*\}\}|\{\{` + name + `\}\}`)
})

// compile returns nil for an empty source.
func (c *Composer) compile(flag, source string) (*template, error) {
	if source == "" {
		return nil, nil
	}
	if !utf8.ValidString(source) {
		return nil, fmt.Errorf("%s is not valid UTF-8; save it in that encoding", flag)
	}
	var unsupported string
	rewritten := tagPattern().ReplaceAllStringFunc(source, func(tag string) string {
		inside := strings.TrimSpace(strings.Trim(tag, "{}"))
		switch {
		case tag == literalBraces:
			return "{{"
		case inside == "":
			return tag
		case strings.ContainsAny(inside[:1], ">="):
			unsupported = tag
		case !strings.ContainsAny(inside[:1], "#^/!"):
			inside = variable + strings.TrimSpace(strings.TrimPrefix(inside, "&"))
		}
		return opener + strings.ReplaceAll(inside, ".", dot) + closer
	})
	if unsupported != "" {
		return nil, fmt.Errorf("%s has %s, but partials and other delimiters are not supported; to send it as text, write %s for {{",
			flag, human.Clean(unsupported), literalBraces)
	}
	layout, err := mustache.ParseStringPartialsRaw("{{="+opener+" "+closer+"=}}\n"+rewritten, &mustache.StaticProvider{}, true)
	if err != nil {
		return nil, sectionError(flag, err)
	}
	t := &template{layout: layout}
	if t.tags, err = c.compileTags(flag, layout.Tags()); err == nil && len(t.tags) == 0 {
		t.text, err = layout.Render()
	}
	return t, err
}

func sectionError(flag string, err error) error {
	which := ""
	if parse, ok := errors.AsType[mustache.ParseError](err); ok && parse.Reason != "" {
		which = fmt.Sprintf(" at %q", strings.ReplaceAll(parse.Reason, dot, "."))
	}
	return fmt.Errorf("the sections of %s do not pair up%s; each {{#name}} or {{^name}} needs its {{/name}}", flag, which)
}

func (c *Composer) compileTags(flag string, parsed []mustache.Tag) (tags []tag, err error) {
	for _, p := range parsed {
		name := strings.ReplaceAll(strings.TrimPrefix(p.Name(), variable), dot, ".")
		t := tag{kind: p.Type(), key: p.Name(), field: c.refer(flag, name)}
		if t.field == nil {
			return nil, fmt.Errorf("%s has a tag with no name; to send the braces as text, write %s for {{", flag, literalBraces)
		}
		if t.kind != mustache.Variable {
			if t.inner, err = c.compileTags(flag, p.Tags()); err != nil {
				return nil, err
			}
		}
		tags = append(tags, t)
	}
	return tags, nil
}

func (t *template) varies() bool { return t != nil && len(t.tags) > 0 }

func (t *template) constant() string {
	if t == nil {
		return ""
	}
	return t.text
}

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
	f.hasText = f.hasText || len(items) > 0 && len(t.inner) == 0
	for i := 0; i < len(items) && f.size <= maxFilled; i++ {
		f.fill(contexts[i], t.inner, append(scopes, newScope(items[i].value)))
	}
}
