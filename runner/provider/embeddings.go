package provider

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// embedRules are a provider's ways with embeddings. The zero value is OpenAI's, with unknown limits.
type embedRules struct {
	limit PackLimit
	// byModel changes some of the limit for the first model name that ends so.
	byModel         []modelPack
	dimensionsField string
	// truncateField, set to false, makes a long text an error where it would be cut silently.
	truncateField string
	arraysOnly    bool
	// rootPath replaces the usual endpoint, and starts above /v1.
	rootPath string
}

type modelPack struct {
	suffix string
	limit  PackLimit
}

var (
	openAIPack = PackLimit{Inputs: 2048, Tokens: 300_000, Bytes: 4 << 20, TokensPerInput: 8192, Known: true}
	// localPack keeps a request to a slow machine well inside the time-out.
	localPack = PackLimit{Inputs: 256, Tokens: 32_000}
)

// PackLimit returns the most that one request for embeddings may hold.
func (c *Client) PackLimit(model string) PackLimit {
	var own PackLimit
	for _, pack := range c.server.embeds.byModel {
		if strings.HasSuffix(model, pack.suffix) {
			own = pack.limit
			break
		}
	}
	usual := c.server.embeds.limit
	return PackLimit{
		Inputs:         cmp.Or(usual.Inputs, openAIPack.Inputs),
		Tokens:         cmp.Or(own.Tokens, usual.Tokens, openAIPack.Tokens),
		Bytes:          cmp.Or(usual.Bytes, openAIPack.Bytes),
		TokensPerInput: cmp.Or(own.TokensPerInput, usual.TokensPerInput),
		Known:          usual.Known,
	}
}

// appendEmbeddings writes the members of a body for a pack of texts.
func (c *Client) appendEmbeddings(dst []byte, pack []*record.Request) []byte {
	dst = append(dst, `,"input":[`...)
	for i, request := range pack {
		dst = appendString(appendComma(dst, i), request.Text)
	}
	rules, params := &c.server.embeds, object(pack[0].Params)
	dst = append(dst, ']')
	if field := cmp.Or(rules.dimensionsField, "dimensions"); pack[0].Dimensions > 0 {
		dst, params = appendCount(dst, field, pack[0].Dimensions), params.without(field)
	}
	if kind := params.text("output_dtype"); kind != "" && kind != "float" {
		params = params.without("encoding_format") // packed integers would be read as floats
	} else if !rules.arraysOnly && !params.has("encoding_format") {
		params = params.with("encoding_format", quote("base64"))
	}
	if rules.truncateField != "" && !params.has(rules.truncateField) {
		params = params.with(rules.truncateField, jsonFalse)
	}
	return params.appendMembers(dst)
}

// An embeddingsReader decodes a reply as it arrives, so that only the vectors take memory.
type embeddingsReader struct {
	buffered *bufio.Reader
	decoder  jsontext.Decoder
	vectors  vectorDecoder
}

var embeddingsReaders = sync.Pool{New: func() any { return &embeddingsReader{buffered: bufio.NewReaderSize(nil, 128<<10)} }}

// embeddingsReply is a reply as it came, before it is matched to its pack.
type embeddingsReply struct {
	entries []embeddingEntry
	listed  int // of which no more are kept than were asked for
	hasList bool
	usage   wireUsage
	others  object // its other members, which may spell an error
}

type embeddingEntry struct {
	index   float64
	indexed bool
	vector  []float32
	fault   error
}

// maxBytesPerVector is room for 16,384 dimensions written out at length, one on a line.
const maxBytesPerVector = 16_384 * 40

func (c *Client) readEmbeddings(body io.Reader, shape BatchShape) Reply {
	r := embeddingsReaders.Get().(*embeddingsReader)
	defer embeddingsReaders.Put(r)
	defer r.buffered.Reset(nil)
	r.buffered.Reset(io.LimitReader(body, int64(shape.Inputs)*maxBytesPerVector+maxErrorBytes))
	if start, _ := r.buffered.Peek(1); len(start) == 0 || !strings.ContainsRune("{ \t\r\n", rune(start[0])) {
		return readWhole(r.buffered, notAnAnswer)
	}
	r.decoder.Reset(r.buffered, lenient)
	wire := embeddingsReply{entries: make([]embeddingEntry, 0, shape.Inputs)}
	err := r.eachMember(func(name string) error { return r.readMember(name, &wire, shape.Inputs) })
	_, _ = r.buffered.Discard(maxErrorBytes) // a connection is reused only once its body has ended
	switch {
	case err != nil && (!wire.hasList || errors.Is(err, io.ErrUnexpectedEOF)):
		return unreadable("the server's reply is not whole JSON: " + err.Error())
	case err != nil: // such as Python's bare NaN, which only one of the texts may cause
		return mismatched(wire.tokens(), fmt.Errorf("it is not valid JSON: %w", err))
	case !wire.hasList || isError(wire.others.get("error")):
		return notAnAnswer(wire.others.json())
	}
	answers, err := wire.place(shape.Inputs)
	if err == nil {
		err = checkDimensions(answers, shape)
	}
	if err != nil {
		return mismatched(wire.tokens(), err)
	}
	model := c.secrets.fromAnswer(wire.others.text("model"))
	for i := range answers {
		answers[i].Status, answers[i].Billed, answers[i].Model = record.OK, true, model
	}
	return Reply{Answers: answers, Usage: wire.tokens()}
}

func mismatched(usage record.Usage, cause error) Reply {
	reply := unreadable("the reply does not match the request: " + cause.Error())
	reply.Verdict, reply.Usage = FailRow, usage
	return reply
}

func (w *embeddingsReply) tokens() record.Usage {
	return record.Usage{InputTokens: int(cmp.Or(w.usage.Prompt, w.usage.Input, w.usage.Total))}
}

// eachMember reads an object, and has read take each member's value.
func (r *embeddingsReader) eachMember(read func(name string) error) error {
	if token, err := r.decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return cmp.Or(err, errors.New("an object is missing"))
	}
	for {
		name, err := r.decoder.ReadToken()
		if err != nil || name.Kind() == '}' {
			return err
		}
		if err := read(name.String()); err != nil {
			return err
		}
	}
}

func (r *embeddingsReader) readMember(name string, wire *embeddingsReply, inputs int) error {
	switch {
	case (name == "data" || name == "embeddings") && r.decoder.PeekKind() == '[':
		wire.hasList = true
		return r.readList(wire, inputs)
	case name == "prompt_eval_count": // Ollama's usage
		return json.UnmarshalDecode(&r.decoder, &wire.usage.Prompt)
	}
	value, err := r.decoder.ReadValue()
	if name == "usage" {
		_ = json.Unmarshal(value, &wire.usage, lenient) // vectors are good without it
	} else if err == nil && len(wire.others) < 32 {
		wire.others = append(wire.others, record.Param{Name: name, Value: value.Clone()})
	}
	return err
}

func (r *embeddingsReader) readList(wire *embeddingsReply, inputs int) error {
	_, err := r.decoder.ReadToken()
	for ; err == nil && r.decoder.PeekKind() != ']'; wire.listed++ {
		if len(wire.entries) == inputs {
			err = r.decoder.SkipValue()
			continue
		}
		wire.entries = append(wire.entries, embeddingEntry{fault: errNoVector})
		err = r.readEntry(&wire.entries[len(wire.entries)-1])
	}
	if err == nil {
		_, err = r.decoder.ReadToken()
	}
	return err
}

func (r *embeddingsReader) readEntry(entry *embeddingEntry) error {
	read := func(name string) error {
		value, err := r.decoder.ReadValue()
		switch {
		case err != nil:
		case name == "embedding":
			entry.vector, entry.fault = r.vectors.decode(value)
		case name == "index" && value.Kind() != 'n':
			entry.index, entry.indexed = parseAmount(string(value)), true
		}
		return err
	}
	if r.decoder.PeekKind() != '{' { // Ollama lists bare vectors
		return read("embedding")
	}
	return r.eachMember(read)
}

// place puts each vector where its index says. A list with no index at all is in order, and an
// entry that lacks one among others is the first, since Gemini leaves out a zero.
func (w *embeddingsReply) place(inputs int) ([]record.Answer, error) {
	if w.listed != inputs {
		return nil, fmt.Errorf("it has %d vectors for %d texts", w.listed, inputs)
	}
	indexed := false
	for _, entry := range w.entries {
		indexed = indexed || entry.indexed
	}
	answers := make([]record.Answer, inputs)
	for at, entry := range w.entries {
		if indexed {
			if at = int(min(entry.index, float64(inputs))); float64(at) != entry.index || at < 0 || at == inputs {
				return nil, errors.New("a vector's index is that of no text")
			}
		}
		if entry.fault != nil {
			return nil, entry.fault
		}
		if answers[at].Embedding != nil {
			return nil, errors.New("two vectors have the same index")
		}
		answers[at].Embedding = entry.vector
	}
	return answers, nil
}

// checkDimensions holds a pack's vectors to one length, which is the one that was asked for, if any was.
func checkDimensions(answers []record.Answer, shape BatchShape) error {
	length := len(answers[0].Embedding)
	for i := range answers {
		if other := len(answers[i].Embedding); other != length {
			return fmt.Errorf("it has vectors of both %d and %d dimensions", length, other)
		}
	}
	if shape.Dimensions > 0 && length != shape.Dimensions {
		return fmt.Errorf("its vectors have %d dimensions, not the %d asked for; this model or server may not support --dimensions", length, shape.Dimensions)
	}
	return nil
}
