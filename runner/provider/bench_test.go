package provider

import (
	"fmt"
	"slices"
	"testing"
)

func BenchmarkChat(b *testing.B) {
	for _, size := range []int{400, 40_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			client := newClient(b, Config{Key: "sk-0123456789", Transport: replying(200, goodChat, "X-Ratelimit-Limit-Tokens: 9", "X-Ratelimit-Remaining-Tokens: 8", "X-Ratelimit-Reset-Tokens: 6ms")})
			benchmarkCall(b, client, callOf(prompt("m", longText("word", size))))
		})
	}
}

func BenchmarkEmbeddings(b *testing.B) {
	for _, inputs := range []int{1, 2048} {
		b.Run(fmt.Sprint(inputs), func(b *testing.B) {
			entries, vector := make([]string, inputs), packed(slices.Repeat([]float32{0.0123}, 1536)...)
			for i := range entries {
				entries[i] = entry(i, vector)
			}
			body := listOf(entries...)
			b.SetBytes(int64(len(body)))
			benchmarkCall(b, newClient(b, Config{Transport: replying(200, body)}), packOf(slices.Repeat([]string{longText("word", 400)}, inputs)...))
		})
	}
}

func benchmarkCall(b *testing.B, client *Client, call Call) {
	b.ReportAllocs()
	for b.Loop() {
		if reply := client.Do(b.Context(), call); reply.Verdict != Answered {
			b.Fatal(reply.Failure)
		}
	}
}

func BenchmarkPrefixes(b *testing.B) {
	for _, size := range []int{400, 40_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			prefixes, system := NewPrefixes(), longText("rule", size)
			for i := 0; b.Loop(); i++ {
				request := withSystem("m", system, fmt.Sprint(i))
				prefixes.Add(request)
				prefixes.Shared(request)
			}
		})
	}
}
