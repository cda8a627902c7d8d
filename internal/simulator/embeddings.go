package simulator

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"unicode"

	"github.com/clipperhouse/uax29/v2/words"
)

const (
	defaultDimensions = 64
	mostDimensions    = 8192
)

// Vector returns the embedding of a text: a unit vector that lies near those of texts with the same words.
func Vector(text string, dimensions int) []float32 {
	vector := make([]float32, dimensions)
	for tokens := words.FromString(strings.ToLower(text)); tokens.Next(); {
		if word := tokens.Value(); strings.ContainsFunc(word, isWordy) {
			// Short words are the common ones, which say least about a text.
			scatter(vector, word, float32(min(len(word), 8)))
		}
	}
	// The whole text counts a little, so that the same words in another order differ.
	scatter(vector, "\x00"+text, 0.7)

	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	for i := range vector {
		vector[i] /= float32(cmp.Or(math.Sqrt(squares), 1))
	}
	return vector
}

func isWordy(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// scatter adds a feature to a few coordinates of its own.
func scatter(vector []float32, feature string, weight float32) {
	var random rand.PCG
	random.Seed(hash(feature), 0)
	for range 8 {
		bits := random.Uint64()
		sign := float32(bits&2) - 1
		vector[(bits>>32)%uint64(len(vector))] += sign * weight
	}
}

type embeddingsRequest struct {
	Model          string             `json:"model"`
	Input          stringOr[[]string] `json:"input"`
	Dimensions     int                `json:"dimensions"`
	EncodingFormat string             `json:"encoding_format"`
}

func (s *Server) readEmbeddings(r *Request) *refusal {
	body, refused := decode[embeddingsRequest](r.Body)
	if refused != nil {
		return refused
	}
	r.Model, r.Inputs = body.Model, body.Input.other
	if body.Input.isString {
		r.Inputs = []string{body.Input.text}
	}
	r.dimensions = cmp.Or(body.Dimensions, s.config.Dimensions, defaultDimensions)
	if r.embed = s.config.Embed; r.embed == nil {
		r.embed = Vector
	}
	r.base64 = body.EncodingFormat == "base64"
	for _, input := range r.Inputs {
		r.InputTokens += s.tokens(len(input))
	}
	return nil
}

func (s *Server) checkPack(r *Request) *refusal {
	limit := s.config.Pack
	switch {
	case len(r.Inputs) == 0:
		return invalid("'input' must hold at least one text.")
	case r.dimensions < 1 || r.dimensions > mostDimensions:
		return invalid("'dimensions' must be from 1 to %d.", mostDimensions)
	case exceeds(len(r.Body), limit.Bytes):
		return refuse(http.StatusRequestEntityTooLarge, "", "The request is too large: at most %d bytes are allowed.", limit.Bytes)
	case exceeds(len(r.Inputs), limit.Inputs):
		return invalid("Invalid 'input': array length must be %d or less.", limit.Inputs)
	case exceeds(r.InputTokens, limit.Tokens):
		return refuse(http.StatusBadRequest, "max_tokens_per_request", "Requested %d tokens, max %d tokens per request", r.InputTokens, limit.Tokens)
	}
	for i, input := range r.Inputs {
		if input == "" {
			return invalid("Invalid 'input[%d]': input cannot be an empty string.", i)
		}
		if tokens := s.tokens(len(input)); exceeds(tokens, limit.TokensPerInput) {
			return tooLong(r, tokens, limit.TokensPerInput)
		}
	}
	return nil
}

// exceeds takes a limit of zero as none.
func exceeds(amount, limit int) bool { return limit > 0 && amount > limit }

type embeddingsReply[V []byte | []float32] struct {
	Object string         `json:"object"`
	Data   []embedding[V] `json:"data"`
	Model  string         `json:"model"`
	Usage  struct {
		PromptTokens int `json:"prompt_tokens"`
		TotalTokens  int `json:"total_tokens"`
	} `json:"usage"`
}

type embedding[V []byte | []float32] struct {
	Object    string `json:"object"`
	Index     int    `json:"index"`
	Embedding V      `json:"embedding"`
}

func writeEmbeddings(r *Request, usage Usage) []byte {
	if r.base64 {
		return writeVectors(r, usage, littleEndian)
	}
	return writeVectors(r, usage, func(vector []float32) []float32 { return vector })
}

func writeVectors[V []byte | []float32](r *Request, usage Usage, form func([]float32) V) []byte {
	reply := embeddingsReply[V]{Object: "list", Model: r.Model, Data: make([]embedding[V], len(r.Inputs))}
	reply.Usage.PromptTokens, reply.Usage.TotalTokens = usage.InputTokens, usage.InputTokens
	for i, input := range r.Inputs {
		reply.Data[i] = embedding[V]{"embedding", i, form(r.embed(input, r.dimensions))}
	}
	return encode(&reply)
}

func littleEndian(vector []float32) []byte {
	data := make([]byte, 0, 4*len(vector))
	for _, x := range vector {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(x))
	}
	return data
}
