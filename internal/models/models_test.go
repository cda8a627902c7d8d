package models

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/batchllm/batchllm/planner"
)

func TestBuiltinResolvesNames(t *testing.T) {
	const unknown = 0
	for model, wantInput := range map[string]float64{
		"gpt-6-luna":                0.10,
		"openai/gpt-6-luna":         0.10,
		"models/gemini-3.8-flash":   1.50,
		"gpt-4o-mini-2024-07-18":    0.15,
		"claude-haiku-4-5-20251001": 1,
		"gpt-4o-2024-08-06":         2.50,
		"gpt-4o-2024-05-13":         5, // a snapshot with a price of its own
		"gpt-6-luna-fast":           unknown,
		"gpt-6":                     unknown,
		"gpt-4o-mini-99999999":      unknown,
		"ft:gpt-4o-mini:acme":       unknown,
		"someone/gpt-6-luna":        unknown,
		"":                          unknown,
	} {
		if got := Builtin(model); got.Price.Input != wantInput || got.Priced != (wantInput != unknown) {
			t.Errorf("Builtin(%q) = %+v, want an input price of %v", model, got, wantInput)
		}
	}
}

func TestBuiltinHasEveryFigure(t *testing.T) {
	want := Info{
		Price:  planner.Price{Input: 0.10, Cached: 0.01, CacheWrite: 0.125, Output: 0.50, Long: planner.Surcharge{Above: 100_000, Input: 5, Output: 5}},
		Priced: true, MaxInputTokens: 1_000_000, MaxOutputTokens: 128_000,
	}
	if got := Builtin("claude-haiku-5-5"); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// The table's columns have no names, so a slip puts a figure in the wrong one.
func TestTableIsPlausible(t *testing.T) {
	seen := map[string]bool{}
	for _, e := range table {
		embeds := strings.Contains(e.name, "embed")
		if seen[e.name] || e.cached >= e.input || e.cacheWrite != 0 && e.cacheWrite != 1.25*e.input ||
			embeds != (e.output == 0) || embeds != (e.maxOutput == 0) || !embeds && e.output <= e.input || e.maxOutput > e.maxInput {
			t.Errorf("implausible entry: %+v", e)
		}
		seen[e.name] = true
	}
}

func writeFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "prices.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPriceFile(t *testing.T) {
	table, err := ReadPriceFile(writeFile(t, `{
		"sample_spec": {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0, "max_input_tokens": "the most"},
		"plain": {"input_cost_per_token": 9, "output_cost_per_token": 9},
		"plain": {"input_cost_per_token": 1e-07, "output_cost_per_token": 4e-07, "max_input_tokens": 128000.0, "max_output_tokens": 4096},
		"azure/plain": {"input_cost_per_token": 2e-07, "output_cost_per_token": 8e-07, "max_input_tokens": "n/a", "regions": ["eu"]},
		"together_ai/org/big": {"input_cost_per_token": 2e-06, "output_cost_per_token": 1e-05,
			"cache_read_input_token_cost": 2e-07, "cache_creation_input_token_cost": 2.5e-06,
			"input_cost_per_token_above_200k_tokens": 4e-06, "output_cost_per_token_above_200k_tokens": 1.5e-05,
			"input_cost_per_token_above_200k_tokens_priority": 9e-05},
		"vectors": {"input_cost_per_token": 2e-08, "mode": "embedding"},
		"free": {"input_cost_per_token": 0, "output_cost_per_token": 0},
		"half": {"input_cost_per_token": 1e-06, "mode": "chat", "max_output_tokens": 10},
		"negative": {"input_cost_per_token": -1, "output_cost_per_token": -1},
		"words": {"input_cost_per_token": "cheap", "output_cost_per_token": null},
		"list": [1, 2]
	}`))
	if err != nil {
		t.Fatal(err)
	}
	plain := Info{Price: planner.Price{Input: 0.1, Output: 0.4}, Priced: true, MaxInputTokens: 128_000, MaxOutputTokens: 4096}
	tests := []struct {
		provider, model string
		want            Info
	}{
		{"openai", "plain", plain},
		{"", "openai/plain", plain},
		{"azure", "plain", Info{Price: planner.Price{Input: 0.2, Output: 0.8}, Priced: true}},
		{"together", "org/big", Info{Priced: true, Price: planner.Price{
			Input: 2, Output: 10, Cached: 0.2, CacheWrite: 2.5, Long: planner.Surcharge{Above: 200_000, Input: 2, Output: 1.5}}}},
		{"groq", "org/big", Info{}},
		{"openai", "vectors", Info{Price: planner.Price{Input: 0.02}, Priced: true}},
		{"ollama", "free", Info{Priced: true}},
		{"openai", "half", Info{MaxOutputTokens: 10}},
		{"openai", "negative", Info{}},
		{"openai", "words", Info{}},
		{"openai", "list", Info{}},
		{"openai", "sample_spec", Info{}},
		{"openai", "absent", Info{}},
	}
	for _, tt := range tests {
		if got, found := table.Lookup(tt.provider, tt.model); got != tt.want || found != (tt.want != Info{}) {
			t.Errorf("Lookup(%q, %q) = %+v, %v, want %+v", tt.provider, tt.model, got, found, tt.want)
		}
	}
}

func TestBadPriceFile(t *testing.T) {
	for _, content := range []string{``, `[]`, `null`, `{}`, `{"m": {"input": 1, "output": 2}}`, `{"m": {`, "model,price\n"} {
		path := writeFile(t, content)
		_, err := ReadPriceFile(path)
		if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "input_cost_per_token") {
			t.Errorf("a file of %q: got %v, want an error with its name and the right format", content, err)
		}
	}
}

func BenchmarkReadPriceFile(b *testing.B) {
	var content bytes.Buffer
	for i := range 4000 {
		fmt.Fprintf(&content, `"m%d": {"input_cost_per_token": 1e-06, "output_cost_per_token": 4e-06, "source": %q},`, i, strings.Repeat("x", 600))
	}
	path := writeFile(b, "{"+content.String()+`"sample_spec": {}}`)
	b.SetBytes(int64(content.Len()))
	for b.Loop() {
		if _, err := ReadPriceFile(path); err != nil {
			b.Fatal(err)
		}
	}
}
