package simulator

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A schema holds the keywords of JSON Schema that examples honour. Patterns are not among them.
type schema struct {
	Ref         string             `json:"$ref"`
	Defs        map[string]*schema `json:"$defs"`
	Definitions map[string]*schema `json:"definitions"`
	AllOf       []*schema          `json:"allOf"`
	AnyOf       []*schema          `json:"anyOf"`
	OneOf       []*schema          `json:"oneOf"`

	Type  stringOr[[]string] `json:"type"`
	Const jsontext.Value     `json:"const"`
	Enum  []jsontext.Value   `json:"enum"`

	Properties properties `json:"properties"`
	Required   []string   `json:"required"`

	Items       *schema   `json:"items"`
	PrefixItems []*schema `json:"prefixItems"`
	MinItems    int       `json:"minItems"`
	MaxItems    *int      `json:"maxItems"`
	UniqueItems bool      `json:"uniqueItems"`

	Format    string `json:"format"`
	MinLength int    `json:"minLength"`
	MaxLength *int   `json:"maxLength"`

	Minimum          *float64 `json:"minimum"`
	Maximum          *float64 `json:"maximum"`
	ExclusiveMinimum *float64 `json:"exclusiveMinimum"`
	ExclusiveMaximum *float64 `json:"exclusiveMaximum"`
	MultipleOf       float64  `json:"multipleOf"`
}

// UnmarshalJSONFrom takes the schemas true and false as having no keywords.
func (s *schema) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '{' {
		return decoder.SkipValue()
	}
	type keywords schema
	return json.UnmarshalDecode(decoder, (*keywords)(s))
}

// properties keep the order in which the schema gives them.
type properties []property

type property struct {
	name   string
	schema *schema
}

func (p *properties) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '{' {
		return decoder.SkipValue()
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != '}' {
		var next property
		if err := json.UnmarshalDecode(decoder, &next.name); err != nil {
			return err
		}
		if err := json.UnmarshalDecode(decoder, &next.schema); err != nil {
			return err
		}
		*p = append(*p, next)
	}
	_, err := decoder.ReadToken()
	return err
}

const (
	// Below leanDepth an example leaves out all that it may, which ends a recursive schema.
	leanDepth = 8
	// A schema that cannot be satisfied within these bounds gets an invalid example.
	deepest, mostValues, longestString = 64, 10_000, 10_000
)

// An exampler makes up a value that satisfies a schema.
type exampler struct {
	root   *schema
	mark   string
	random *rand.Rand
	values int
}

// exampleOf gives an object that holds the mark when there is no schema that it can read.
func exampleOf(definition jsontext.Value, mark string, random *rand.Rand) string {
	e := exampler{root: &schema{}, mark: mark, random: random}
	if err := json.Unmarshal(definition, e.root); err != nil {
		e.root = &schema{Properties: properties{{"answer", &schema{}}}}
	}
	return string(e.value(e.root, 0))
}

func (e *exampler) value(s *schema, depth int) []byte {
	if e.values++; s == nil || depth > deepest || e.values > mostValues {
		return []byte("null")
	}
	switch {
	case s.Const != nil:
		return s.Const
	case len(s.Enum) > 0:
		return s.Enum[e.random.IntN(len(s.Enum))]
	case s.Ref != "":
		return e.value(e.resolve(s.Ref), depth+1)
	case len(s.AllOf) > 0:
		return e.value(e.merge(s), depth+1)
	case len(s.AnyOf)+len(s.OneOf) > 0 && s.Properties == nil:
		return e.value(choose(slices.Concat(s.AnyOf, s.OneOf), depth, (*schema).isNull), depth+1)
	}
	switch s.kind(depth) {
	case "object":
		return e.object(s, depth)
	case "array":
		return e.array(s, depth)
	case "integer":
		return e.number(s, 1)
	case "number":
		return e.number(s, 1.0/8)
	case "boolean":
		return encode(e.random.IntN(2) == 0)
	case "null":
		return []byte("null")
	default:
		return encode(e.text(s))
	}
}

// choose takes the first choice that is not null, or null once the example is deep.
func choose[T any](choices []T, depth int, isNull func(T) bool) T {
	return choices[max(0, slices.IndexFunc(choices, func(c T) bool { return isNull(c) == (depth > leanDepth) }))]
}

func (s *schema) isNull() bool { return s == nil || s.Type.text == "null" }

func (s *schema) kind(depth int) string {
	switch {
	case s.Type.isString:
		return s.Type.text
	case len(s.Type.other) > 0:
		return choose(s.Type.other, depth, func(name string) bool { return name == "null" })
	case s.Properties != nil:
		return "object"
	case s.Items != nil:
		return "array"
	default:
		return "string"
	}
}

func (e *exampler) resolve(ref string) *schema {
	if ref == "#" {
		return e.root
	}
	name := ref[strings.LastIndexByte(ref, '/')+1:]
	return cmp.Or(e.root.Defs[name], e.root.Definitions[name])
}

// merge joins the properties of an allOf. Where there are none, its first part stands for all.
func (e *exampler) merge(s *schema) *schema {
	merged := &schema{}
	for _, part := range append([]*schema{s}, s.AllOf...) {
		if part != nil && part != s && part.Ref != "" {
			part = e.resolve(part.Ref)
		}
		if part != nil {
			merged.Properties = append(merged.Properties, part.Properties...)
			merged.Required = append(merged.Required, part.Required...)
		}
	}
	if merged.Properties == nil {
		return s.AllOf[0]
	}
	return merged
}

func (e *exampler) object(s *schema, depth int) []byte {
	wanted := slices.Clone(s.Properties)
	for _, name := range s.Required {
		wanted = append(wanted, property{name, &schema{}})
	}
	var members [][]byte
	done := map[string]bool{}
	for _, p := range wanted {
		if done[p.name] || depth > leanDepth && !slices.Contains(s.Required, p.name) {
			continue
		}
		done[p.name] = true
		members = append(members, fmt.Appendf(nil, "%s:%s", encode(p.name), e.value(p.schema, depth+1)))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}

func (e *exampler) array(s *schema, depth int) []byte {
	count := max(s.MinItems, len(s.PrefixItems))
	if count == 0 && depth <= leanDepth {
		count = 1 + e.random.IntN(2)
	}
	if s.MaxItems != nil {
		count = min(count, *s.MaxItems)
	}
	var items [][]byte
	for tries := 0; len(items) < count && tries < 20*count && e.values <= mostValues; tries++ {
		of := cmp.Or(s.Items, &schema{})
		if len(items) < len(s.PrefixItems) {
			of = s.PrefixItems[len(items)]
		}
		item := e.value(of, depth+1)
		if !s.UniqueItems || !slices.ContainsFunc(items, func(other []byte) bool { return bytes.Equal(item, other) }) {
			items = append(items, item)
		}
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(",")))
}

// number picks a multiple of step, or of the schema's own, within the bounds.
func (e *exampler) number(s *schema, step float64) []byte {
	step = cmp.Or(s.MultipleOf, step)
	low, high := s.multiples(step)
	for range 20 {
		if low > high {
			step /= 2
			low, high = s.multiples(step)
		}
	}
	const span = 100
	switch {
	case math.IsInf(low, 0) && math.IsInf(high, 0):
		low = 0
	case math.IsInf(low, 0):
		low = high - span
	}
	pick := low + math.Floor(e.random.Float64()*(min(high-low, span)+1))
	// Fifteen digits hide the rounding of a step such as 0.1.
	return strconv.AppendFloat(nil, pick*step, 'g', 15, 64)
}

// multiples returns the least and the greatest n for which n × step is within the bounds.
func (s *schema) multiples(step float64) (low, high float64) {
	low, high = math.Inf(-1), math.Inf(1)
	if s.Minimum != nil {
		low = math.Ceil(*s.Minimum / step)
	}
	if s.ExclusiveMinimum != nil {
		low = max(low, math.Floor(*s.ExclusiveMinimum/step)+1)
	}
	if s.Maximum != nil {
		high = math.Floor(*s.Maximum / step)
	}
	if s.ExclusiveMaximum != nil {
		high = min(high, math.Ceil(*s.ExclusiveMaximum/step)-1)
	}
	return low, high
}

func (e *exampler) text(s *schema) string {
	switch s.Format {
	case "date-time":
		return "2000-01-01T00:00:00Z"
	case "date":
		return "2000-01-01"
	case "time":
		return "00:00:00Z"
	case "email":
		return "simulated@example.com"
	case "uri":
		return "https://example.com/simulated"
	case "uuid":
		return "00000000-0000-4000-8000-000000000000"
	}
	text := e.mark
	for range 2 {
		text += " " + filler[e.random.IntN(len(filler))]
	}
	text += strings.Repeat(".", max(0, min(s.MinLength, longestString)-len(text)))
	if s.MaxLength != nil {
		text = text[:max(0, min(len(text), *s.MaxLength))]
	}
	return text
}
