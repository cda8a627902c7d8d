package simulator

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// pictureTokens is what any part other than text costs.
const pictureTokens = 85

// A turn is one message, in any of the three chat dialects.
type turn struct {
	Role    string           `json:"role"`
	Content stringOr[[]part] `json:"content"`
}

type part struct {
	Text     string         `json:"text"`
	ImageURL jsontext.Value `json:"image_url"`
	Source   jsontext.Value `json:"source"`
	// Anthropic and OpenAI each have their own mark for the end of a prefix to cache.
	CacheControl    jsontext.Value `json:"cache_control"`
	CacheBreakpoint jsontext.Value `json:"prompt_cache_breakpoint"`
}

// A stringOr is a member that may be a plain string in place of a T.
type stringOr[T any] struct {
	isString bool
	text     string
	other    T
}

func (s *stringOr[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if s.isString = decoder.PeekKind() == '"'; s.isString {
		return json.UnmarshalDecode(decoder, &s.text)
	}
	return json.UnmarshalDecode(decoder, &s.other)
}

func plainTurn(role, text string) turn {
	return turn{role, stringOr[[]part]{isString: true, text: text}}
}

func (t turn) parts() []part {
	if t.Content.isString {
		return []part{{Text: t.Content.text}}
	}
	return t.Content.other
}

// sampling holds the members that the chat dialects share.
type sampling struct {
	Model       string   `json:"model"`
	Temperature *float64 `json:"temperature"`
	TopP        *float64 `json:"top_p"`
	Seed        *float64 `json:"seed"`
}

// hear fills in a request from its conversation. Where text is split into parts makes no difference.
func (s *Server) hear(r *Request, settings sampling, turns []turn) {
	r.Model = settings.Model
	digest := fnv.New64a()
	digest.Write([]byte(r.Model))
	textBytes, pictures := 0, 0
	for _, turn := range turns {
		var text strings.Builder
		if len(turn.parts()) > 0 {
			digest.Write([]byte("\x00" + turn.Role + "\x00"))
		}
		for _, part := range turn.parts() {
			text.WriteString(part.Text)
			textBytes += len(part.Text)
			digest.Write([]byte(part.Text))
			if part.ImageURL != nil || part.Source != nil {
				pictures++
				digest.Write(part.ImageURL)
				digest.Write(part.Source)
			}
			r.InputTokens = s.tokens(textBytes) + pictures*pictureTokens
			if part.CacheControl != nil || part.CacheBreakpoint != nil {
				r.prefixes = append(r.prefixes, prefix{digest.Sum64(), r.InputTokens})
			}
		}
		switch turn.Role {
		case "user":
			r.Prompt = text.String()
		case "system", "developer":
			r.System += text.String()
		}
	}
	for i, setting := range []*float64{settings.Temperature, settings.TopP, settings.Seed} {
		if setting != nil {
			fmt.Fprint(digest, i, *setting)
		}
	}
	r.digest = digest.Sum64()
}

func (s *Server) tokens(textBytes int) int {
	return int(math.Ceil(float64(textBytes) / cmp.Or(s.config.BytesPerToken, 4)))
}

func hash(text string) uint64 {
	digest := fnv.New64a()
	digest.Write([]byte(text))
	return digest.Sum64()
}

func decode[T any](data []byte) (T, *refusal) {
	var body T
	if err := json.Unmarshal(data, &body); err != nil {
		return body, invalid("The body cannot be read: %v", err)
	}
	return body, nil
}
