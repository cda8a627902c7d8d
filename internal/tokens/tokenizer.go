package tokens

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer/codec"

	"github.com/batchllm/batchllm/io/record"
)

// A Tokenizer counts the tokens of texts. It is safe for concurrent use.
type Tokenizer struct {
	codec func() *codec.Codec
	// memos hold the counts of recent words, which spare the codec most of its work on prose.
	memos sync.Pool
}

// The constructors are named directly, so that the library's other vocabularies are not linked in.
var (
	cl100k = &Tokenizer{codec: sync.OnceValue(codec.NewCl100kBase)}
	o200k  = &Tokenizer{codec: sync.OnceValue(codec.NewO200kBase)}
)

// ForModel returns the model's own tokenizer or, with false, OpenAI's for that kind of job.
// Every embedding model gets the same one, so that a change of model moves no chunk.
func ForModel(kind record.Kind, model string) (tokenizer *Tokenizer, exact bool) {
	name := strings.TrimPrefix(strings.TrimPrefix(model, "openai/"), "ft:")
	switch {
	case kind == record.Embed:
		return cl100k, hasPrefix(name, "text-embedding-3-", "text-embedding-ada-")
	case name == "gpt-4" || hasPrefix(name, "gpt-4-", "gpt-3.5", "gpt-35"):
		return cl100k, true
	default:
		return o200k, hasPrefix(name, "gpt-4o", "gpt-4.", "gpt-5", "gpt-6", "chatgpt-", "o1", "o3", "o4")
	}
}

func hasPrefix(name string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

const (
	longestMemoWord = 40
	memoWords       = 1 << 16
	// longestRun bounds the codec's memory. A longer run with no space is counted in pieces,
	// and may then be off by a token for each.
	longestRun = 1 << 20
)

type memo map[string]int

// Count returns the number of tokens in a text.
func (t *Tokenizer) Count(text string) int {
	if text == "" {
		return 0
	}
	known, ok := t.memos.Get().(memo)
	if !ok {
		known = memo{}
	}
	defer t.memos.Put(known)
	total := 0
	for text != "" {
		end := wordEnd(text)
		total += t.countWord(text[:end], known)
		text = text[end:]
	}
	return total
}

// wordEnd finds the first space after something else. No token spans that place,
// so the counts on its two sides add up to the count of the whole.
func wordEnd(text string) int {
	for at := 1; at < len(text); at++ {
		if text[at] == ' ' && text[at-1] > ' ' {
			if before, _ := utf8.DecodeLastRuneInString(text[:at]); !unicode.IsSpace(before) {
				return at
			}
		}
		if at >= longestRun && utf8.RuneStart(text[at]) {
			return at
		}
	}
	return len(text)
}

func (t *Tokenizer) countWord(word string, known memo) int {
	if count, ok := known[word]; ok {
		return count
	}
	count, err := t.codec().Count(word)
	if err != nil { // only a time limit, which is not set, could fail it
		return len(word)
	}
	if len(word) <= longestMemoWord {
		if len(known) >= memoWords {
			clear(known)
		}
		known[strings.Clone(word)] = count
	}
	return count
}
