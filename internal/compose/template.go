package compose

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cbroglie/mustache"

	"github.com/batchllm/batchllm/internal/human"
)

// A template is a text with {{fields}}. The library lays it out, but names are looked up here,
// since the library has no list indexes and can be made strict only for the whole process.
type template struct {
	layout *mustache.Template
	tags   []tag
	// text is the whole result when there are no tags.
	text string
	// fillsIn says that it has more than sections, and hasOneField that all its tags name the same field.
	fillsIn, hasOneField bool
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
	t, first := &template{layout: layout, fillsIn: strings.Contains(rewritten, variable)}, len(c.references)
	if t.tags, err = c.compileTags(flag, layout.Tags()); err == nil && len(t.tags) == 0 {
		t.text, err = layout.Render()
	}
	fields := c.references[first:]
	t.hasOneField = !slices.ContainsFunc(fields, func(r *reference) bool { return r.path != fields[0].path })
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
