// Package tokens measures the input of a request in three ways: a cheap
// estimate, a safe upper bound, and a count by a real tokenizer.
package tokens

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

const (
	bytesPerToken = 4

	// OpenAI frames each message, and then the reply, with three tokens.
	perMessage, perReply = 3, 3

	// Other servers' chat templates add more, up to a dated system prompt of their own,
	// and instructions for the use of tools or a schema.
	mostPerMessage, mostPerChat, mostForTools, mostPerEmbedding = 8, 96, 1000, 8
	// A document that the provider fetches can fill the largest context.
	mostPerRemoteFile = 1 << 20
)

// Estimate is a token for every four bytes, with pictures by their own rule. It is cheap, for pacing.
func Estimate(request *record.Request) int {
	var size, pictures int
	walk(request, visitor{
		text:    func(text string) { size += len(text) },
		json:    func(value jsontext.Value) { size += len(value) },
		picture: func(p picture) { pictures += p.likely(request.Model) },
		file:    func(int) { pictures += likelyPerFile },
	})
	return (size+bytesPerToken-1)/bytesPerToken + pictures + framing(request)
}

// Bound is at least what a provider bills for the input, since no token is shorter than a byte.
// It cannot cover what a provider's own tools add, such as search results.
func Bound(request *record.Request) int {
	total := mostPerEmbedding
	if request.Kind == record.Chat {
		total = mostPerChat + mostPerMessage*len(request.Messages)
	}
	if request.Schema != nil || request.Param("tools") != nil || request.Param("response_format") != nil {
		total += mostForTools
	}
	walk(request, visitor{
		text:    func(text string) { total += len(text) },
		json:    func(value jsontext.Value) { total += len(value) },
		picture: func(p picture) { total += p.most(request.Model) },
		file: func(size int) {
			if size == 0 {
				size = mostPerRemoteFile
			}
			total += size
		},
	})
	return total
}

// Count uses the real tokenizer, which is loaded on first use.
// It is exact only for plain text to one of OpenAI's models.
func Count(request *record.Request) (count int, exact bool) {
	tokenizer, exact := ForModel(request.Kind, request.Model)
	inexact := func(tokens int) { count, exact = count+tokens, false }
	walk(request, visitor{
		text:    func(text string) { count += tokenizer.Count(text) },
		json:    func(value jsontext.Value) { inexact(tokenizer.Count(string(value))) },
		picture: func(p picture) { inexact(p.likely(request.Model)) },
		file:    func(int) { inexact(likelyPerFile) },
	})
	return count + framing(request), exact
}

// ClearlyOver reports whether a text to embed surely has more tokens than the limit.
// It uses the tokenizer only when the text's length leaves a doubt.
func ClearlyOver(model, text string, limit int) bool {
	const longestToken = 128 // bytes
	if len(text) <= limit {
		return false
	}
	tokenizer, exact := ForModel(record.Embed, model)
	if exact {
		return len(text)/longestToken > limit || tokenizer.Count(text) > limit
	}
	// Another vendor's tokenizer may be as thrifty as the newest of ours in any script, and somewhat more.
	limit += limit / 2
	return len(text) > limit && (len(text)/longestToken > limit || tokenizer.Count(text) > limit && o200k.Count(text) > limit)
}

func framing(request *record.Request) int {
	if request.Kind == record.Embed {
		return 0
	}
	const role = 1
	return perReply + (perMessage+role)*len(request.Messages)
}
