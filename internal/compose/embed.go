package compose

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/tokens"
	"github.com/batchllm/batchllm/io/record"
)

func (d *draft) takeEmbeddingInput(path string, value jsontext.Value) *record.Failure {
	if value.Kind() == '[' {
		switch items := appendMembers(nil, value); {
		case len(items) == 0:
			value = nil
		case items[0].value.Kind() == '0' || items[0].value.Kind() == '[':
			return invalid("%q holds token numbers; only text can be embedded", path)
		case len(items) > 1:
			return invalid("%q holds %s, but a row gets one vector; put each text in a row of its own, and batchllm will pack them",
				path, human.Plural(len(items), "text"))
		default:
			value = items[0].value
		}
	}
	if isSet(value) && value.Kind() != '"' {
		return invalid("%q must be text, not %s (found %s); name the text with --field or --template",
			path, excerpt(value), listNames(d.top.members.names()))
	}
	return d.takeText(path, value)
}

func (d *draft) finishEmbedding(failure *record.Failure) *record.Failure {
	// Each chunk's line would otherwise repeat the whole document. An empty one goes too,
	// or its field would take the name "text" from the chunks in a CSV.
	switch {
	case d.options.Chunk == 0 || failure != nil && failure.Kind != record.EmptyInput:
	case d.top.value.Kind() == '"' || d.textPath == ".":
		d.row.Shown = jsontext.Value("{}")
	default:
		d.row.Shown = d.top.without(d.textPath, d.how)
	}
	if failure != nil {
		return failure
	}
	d.row.Request.Text = d.text
	return d.checkLength()
}

// checkLength refuses a text, or a size of chunk, that the model cannot take.
func (d *draft) checkLength() *record.Failure {
	if d.options.MaxEmbedTokens == nil {
		return nil
	}
	model := d.row.Request.Model
	limit := d.options.MaxEmbedTokens(model)
	if limit == 0 || d.options.Chunk > 0 && d.options.Chunk <= limit || !tokens.ClearlyOver(model, d.text, limit) {
		return nil
	}
	const usualChunk = 512
	advice := fmt.Sprintf("add --chunk %d to split it", min(usualChunk, limit/2))
	if d.options.Chunk > 0 {
		advice = fmt.Sprintf("lower --chunk to %d or less", limit)
	}
	return fail(record.TooLong, "the text is over the %s tokens that %s takes; %s", human.Count(limit), human.Clean(cmp.Or(model, "the model")), advice)
}
