// Package interop tests the command against real servers: llama.cpp, and nginx in front of it.
//
// The tests run on Linux and start the servers themselves, on loopback. They are skipped when
// llama-server or nginx is not on PATH, unless INTEROP_REQUIRED is set, which makes that a failure.
package interop

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// The shape of the tiny model.
const (
	width       = 64
	hiddenWidth = 128
	heads       = 2
	layers      = 2
	contextSize = 8192
)

// The vocabulary is three special tokens, one token for each byte, and a space.
const (
	unknownToken = iota
	beginToken
	endToken
	firstByteToken
	spaceToken = firstByteToken + 256
	vocabulary = spaceToken + 1
)

const chatTemplate = "{% for message in messages %}[{{ message.role }}]{{ message.content }}{% endfor %}" +
	"{% if add_generation_prompt %}[assistant]{% endif %}"

// TinyModel returns a Llama of random weights in GGUF, always the same. It reads a token for each
// byte of its input, and answers in printable ASCII that means nothing.
func TinyModel() []byte {
	var file gguf
	file.setString("general.architecture", "llama")
	file.setString("general.name", "tiny")
	file.setUint("llama.context_length", contextSize)
	file.setUint("llama.embedding_length", width)
	file.setUint("llama.feed_forward_length", hiddenWidth)
	file.setUint("llama.block_count", layers)
	file.setUint("llama.attention.head_count", heads)
	file.setUint("llama.attention.head_count_kv", heads)
	file.setUint("llama.rope.dimension_count", width/heads)
	file.setFloat("llama.attention.layer_norm_rms_epsilon", 1e-5)
	addTokenizer(&file)
	addWeights(&file)
	return file.bytes()
}

func addTokenizer(file *gguf) {
	const normal, unknown, control, rawByte = 1, 2, 3, 6 // llama.cpp's kinds of token
	names, kinds := []string{"<unk>", "<s>", "</s>"}, []int32{unknown, control, control}
	for value := range 256 {
		names, kinds = append(names, fmt.Sprintf("<0x%02X>", value)), append(kinds, rawByte)
	}
	file.setString("tokenizer.ggml.model", "llama")
	file.setStrings("tokenizer.ggml.tokens", append(names, "▁"))
	file.setInts("tokenizer.ggml.token_type", append(kinds, normal))
	file.setUint("tokenizer.ggml.unknown_token_id", unknownToken)
	file.setUint("tokenizer.ggml.bos_token_id", beginToken)
	file.setUint("tokenizer.ggml.eos_token_id", endToken)
	file.setString("tokenizer.chat_template", chatTemplate)
}

func addWeights(file *gguf) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := func(count int, deviation float64) []float32 {
		values := make([]float32, count)
		for i := range values {
			values[i] = float32(random.NormFloat64() * deviation)
		}
		return values
	}
	ones := slices.Repeat([]float32{1}, width)

	// Every token has the same large first coordinate, through which the output rules out what cannot be printed.
	input, output := noise(vocabulary*width, 0.5), noise(vocabulary*width, 0.2)
	for token := range vocabulary {
		input[token*width], output[token*width] = 4, -4
		if char := token - firstByteToken; token == endToken || '!' <= char && char <= '~' {
			output[token*width] = 0
		}
	}
	file.addTensor("token_embd.weight", input, width, vocabulary)
	file.addTensor("output_norm.weight", ones, width)
	file.addTensor("output.weight", output, width, vocabulary)

	for layer := range layers {
		name := func(part string) string { return fmt.Sprintf("blk.%d.%s.weight", layer, part) }
		matrix := func(part string, from, to int) { file.addTensor(name(part), noise(from*to, 0.05), from, to) }
		file.addTensor(name("attn_norm"), ones, width)
		for _, part := range []string{"attn_q", "attn_k", "attn_v", "attn_output"} {
			matrix(part, width, width)
		}
		file.addTensor(name("ffn_norm"), ones, width)
		matrix("ffn_gate", width, hiddenWidth)
		matrix("ffn_up", width, hiddenWidth)
		matrix("ffn_down", hiddenWidth, width)
	}
}
