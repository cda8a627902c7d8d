package tokens

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func chat(model, text, parts string) *record.Request {
	message := record.Message{Role: "user", Text: text}
	if parts != "" {
		message.Parts = jsontext.Value(parts)
	}
	return &record.Request{Model: model, Messages: []record.Message{message}}
}

func TestCountingByWordsEqualsTheCodec(t *testing.T) {
	pieces := []string{" ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u0085", "\u3000", "\x1f", "a", "The", "'s", "1234", ".", "/", "日本", "é", "\u0301", "👩"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text strings.Builder
		for range 12 {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		for _, tokenizer := range []*Tokenizer{cl100k, o200k} {
			if want, _ := tokenizer.codec().Count(text.String()); tokenizer.Count(text.String()) != want {
				t.Fatalf("%q: got %d, want %d", &text, tokenizer.Count(text.String()), want)
			}
		}
	}
}

func TestCount(t *testing.T) {
	for _, tt := range []struct {
		request *record.Request
		want    int
		exact   bool
	}{
		{&record.Request{Kind: record.Embed, Model: "text-embedding-3-small", Text: "tiktoken is great!"}, 6, true},
		{&record.Request{Kind: record.Embed, Model: "voyage-4", Text: "tiktoken is great!"}, 6, false},
		{chat("gpt-5-mini", "hello world", ""), 9, true},
		{chat("gpt-5-mini", "", `[{"type":"text","text":"hello world"}]`), 9, true},
		{chat("claude-haiku-4-5", "hello world", ""), 9, false},
	} {
		if got, exact := Count(tt.request); got != tt.want || exact != tt.exact {
			t.Errorf("%+v: got %d, %v", tt.request, got, exact)
		}
	}
}

func TestEstimateAndBound(t *testing.T) {
	text := strings.Repeat("\x01", 4000) // a token for each byte
	tools := jsontext.Value(`[{"description":"` + strings.Repeat("q~", 1990) + `"}]`)
	for name, request := range map[string]*record.Request{
		"text":      chat("m", text, ""),
		"embedding": {Kind: record.Embed, Text: text},
		"tools":     {Params: []record.Param{{Name: "tools", Value: tools}}},
		"schema":    {Schema: tools},
		"responses": {Params: []record.Param{{Name: "input", Value: jsontext.Value(`[{"role":"user","content":"` + strings.Repeat("q~", 2000) + `"}]`)}}},
	} {
		count, _ := Count(request)
		if estimate := Estimate(request); estimate < 1000 || estimate > 1020 || Bound(request) < count {
			t.Errorf("%s: estimate %d, count %d, bound %d", name, estimate, count, Bound(request))
		}
	}
}

func TestPicturesCostByTheirSizeInPixels(t *testing.T) {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 1500, 500))); err != nil {
		t.Fatal(err)
	}
	data := base64.StdEncoding.EncodeToString(append(file.Bytes(), make([]byte, 1<<20)...))
	for _, tt := range []struct {
		model, part string
		want        int
	}{
		{"gpt-4o", `{"type":"image_url","image_url":{"url":"data:image/png;base64,%s"}}`, 85 + 3*170},
		{"gpt-4o", `{"type":"image_url","image_url":{"url":"data:image/png;base64,%s","detail":"low"}}`, 85},
		{"gpt-4o", `{"type":"input_image","image_url":"data:image/png;base64,%s"}`, 85 + 3*170},
		{"gpt-4o", `{"type":"image_url","image_url":{"url":"https://example.invalid/%.4s"}}`, 85 + 4*170},
		{"claude-haiku-4-5", `{"type":"image","source":{"type":"base64","data":"%s"}}`, 1000},
	} {
		request := chat(tt.model, "", "["+fmt.Sprintf(tt.part, data)+"]")
		if got := Estimate(request) - framing(request); got != tt.want || Bound(request) < 2*got || Bound(request) > 60_000 {
			t.Errorf("%s: estimate %d, want %d; bound %d", tt.part, got, tt.want, Bound(request))
		}
	}
}

func BenchmarkEstimate(b *testing.B) {
	request := chat("m", "What is the capital of France?", "")
	b.ReportAllocs()
	for b.Loop() {
		Estimate(request)
	}
}

func BenchmarkCount(b *testing.B) {
	for _, sentences := range []int{1, 10_000} {
		b.Run(fmt.Sprint(sentences), func(b *testing.B) {
			request := chat("gpt-5", strings.Repeat("What is the capital of France? ", sentences), "")
			Count(request)
			b.SetBytes(int64(len(request.Messages[0].Text)))
			for b.Loop() {
				Count(request)
			}
		})
	}
}
