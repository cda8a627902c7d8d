// Package compose turns a row of input into the request that it asks for, and names that request.
package compose

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/chunk"
	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/internal/tokens"
	"github.com/batchllm/batchllm/io/record"
)

// Options say how rows become requests.
type Options struct {
	Kind record.Kind
	// Defaults yield to a row's own settings, and Overrides beat them.
	Defaults, Overrides record.Settings
	// Template or Field gives the text, and makes every field of a row data.
	Template, Field string
	IDField         string
	// ImageField names the field that holds the path of a picture under Dir.
	ImageField, Dir string
	// Table says that names match loosely and that every cell is a string.
	Table          bool
	Schema         jsontext.Value
	Chunk, Overlap int
	// MaxEmbedTokens gives a model's limit for one text, or 0 if that is unknown. It may be nil.
	MaxEmbedTokens func(model string) int
}

// A Composer is safe for concurrent use.
type Composer struct {
	options             Options
	defaults, overrides layer
	template            *template
	field, id, image    *reference
	// references are all the fields that the job names.
	references []*reference
	vocabulary vocabulary
	// how is the matching of the fields that the job names.
	how    matching
	hasher *identity.Hasher
	// wording is that of a request with none of the job's system prompts.
	wording identity.Wording
	notes   notes
}

// A Row is what one row of input asks for.
type Row struct {
	ID jsontext.Value
	// Shown is what the output shows as the input when that is not the row itself, and otherwise nil.
	Shown jsontext.Value
	// Request has no Model when neither the row nor the options give one.
	Request record.Request
	// Content is a hash of the row's own text, with no id, data or setting in it. Failed rows have one too.
	Content record.Key
	// Overridden lists the row's settings that an override beat.
	Overridden []record.Setting
	// Failure says why the row is never sent.
	Failure *record.Failure

	wording identity.Wording
}

// New checks the options. Its errors name the command's flags.
func New(options Options) (*Composer, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	c := &Composer{options: options, vocabulary: newVocabulary(options.Kind), how: anyCase, wording: identity.NewWording("", options.Template)}
	if options.Table {
		c.how = loosely
	}
	c.field = c.refer("--field", options.Field)
	c.id = c.refer("--id-field", options.IDField)
	c.image = c.refer("--image", options.ImageField)
	var err error
	if c.template, err = c.compile("--template", options.Template); err != nil {
		return nil, err
	}
	if c.defaults, err = c.newLayer(options.Defaults); err != nil {
		return nil, err
	}
	if c.overrides, err = c.newLayer(options.Overrides); err != nil {
		return nil, err
	}
	if c.template != nil && !c.template.varies() && c.image == nil && !c.overrides.system.varies() && !c.defaults.system.varies() {
		return nil, errors.New("--template names no field, so every row would send the same text; write a field as {{name}}")
	}
	c.hasher = identity.NewHasher(
		[]string{c.overrides.system.constant(), c.defaults.system.constant()},
		slices.Concat(c.overrides.params, c.defaults.params), options.Schema)
	return c, nil
}

func (o *Options) check() error {
	embed, typed := o.Kind == record.Embed, &o.Overrides
	switch {
	case o.Template != "" && o.Field != "":
		return errors.New("--template and --field both give the text; keep one of them")
	case embed && (o.Schema != nil || o.ImageField != "" || typed.System != "" || typed.MaxTokens != 0 || typed.Temperature != nil):
		return errors.New("--schema, --image, --system, --max-tokens and --temperature are for batchllm run, not embed")
	case !embed && (o.Chunk != 0 || typed.Dimensions != 0):
		return errors.New("--chunk and --dimensions are for batchllm embed, not run")
	case o.Chunk < 0 || o.Overlap < 0:
		return errors.New("--chunk and --overlap cannot be negative")
	case o.Chunk == 0 && o.Overlap > 0:
		return errors.New("--overlap needs --chunk")
	case o.Chunk > 0 && o.Chunk < chunk.MinSize:
		return fmt.Errorf("--chunk must be at least %d tokens", chunk.MinSize)
	case o.Chunk > 0 && o.Chunk-o.Overlap < chunk.MinSize:
		return fmt.Errorf("--chunk must be at least %d tokens more than --overlap", chunk.MinSize)
	}
	return nil
}

// Read makes the request of a row, which must be valid JSON. The same row always gives the same
// result, unless its picture changes. Read never keeps or changes the row, but the result may alias it.
func (c *Composer) Read(raw jsontext.Value) Row {
	d := c.newDraft(raw)
	defer d.release()
	if d.row.Failure = d.compose(); d.row.Failure != nil && isBlank(d.text) {
		// Rows with no text still spread over the shards.
		d.source = identity.Source{Kind: c.options.Kind, Text: string(raw)}
	}
	d.row.Content = d.source.Hash()
	return d.row
}

// Identify returns the key and fingerprint of a row's request or, given its text, of one of its chunks.
func (c *Composer) Identify(row *Row, text string) (record.Key, identity.Fingerprint) {
	if text == "" {
		return c.hasher.Identify(&row.Request, row.Content, row.wording)
	}
	// A chunk is its own text. The fields of its row would not tell it from its neighbours.
	request, source := row.Request, identity.Source{Kind: record.Embed, Text: text}
	request.Text = text
	return c.hasher.Identify(&request, source.Hash(), identity.Wording{})
}

// Split returns the chunks of a good row in a job that has a chunk size. There is at least one.
func (c *Composer) Split(row *Row) []record.Chunk {
	tokenizer, _ := tokens.ForModel(record.Embed, row.Request.Model)
	splitter := chunk.Splitter{Size: c.options.Chunk, Overlap: c.options.Overlap, Count: tokenizer.Count}
	return splitter.Split(row.Request.Text)
}

// Correction returns the one more try after a reply failed the schema.
func Correction(request record.Request, reply string, fault error) record.Request {
	turns := []record.Message{
		{Role: "assistant", Text: reply},
		{Role: "user", Text: fmt.Sprintf("That cannot be used: %v. Reply again with only the corrected JSON.", fault)},
	}
	if isBlank(reply) { // providers refuse an empty turn
		turns = turns[1:]
	}
	if input := request.Param("input"); request.WrittenFor == record.ResponsesAPI && input != nil {
		request.Params = withParam(slices.Clone(request.Params), "input", appendTurns(input, turns))
	} else {
		request.Messages = slices.Concat(request.Messages, turns)
	}
	return request
}
