package models

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/planner"
)

// maxFileBytes is far above the few megabytes of LiteLLM's own list.
const maxFileBytes = 64 << 20

const fileShape = `--price-file takes LiteLLM's format: {"MODEL": {"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6}}`

// A Table is a price file. It is safe for concurrent use.
type Table struct {
	// A job needs a few of thousands of entries, so each is decoded when it is asked for.
	entries map[string]jsontext.Value
}

// ReadPriceFile reads a file in the format of LiteLLM's model_prices_and_context_window.json.
// Entries that it cannot use are passed over, but a file with no price at all is an error.
func ReadPriceFile(path string) (*Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the price file: %w", err)
	}
	defer file.Close()

	var table Table
	limited := &io.LimitedReader{R: file, N: maxFileBytes + 1}
	err = json.UnmarshalRead(limited, &table.entries, jsontext.AllowDuplicateNames(true))
	if limited.N == 0 {
		return nil, fmt.Errorf("%s: a price file may be at most %d MB", path, maxFileBytes>>20)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", path, err, fileShape)
	}
	delete(table.entries, "sample_spec")
	for _, entry := range table.entries {
		if readEntry(entry).Priced {
			return &table, nil
		}
	}
	return nil, fmt.Errorf("%s: no entry has a price\n%s", path, fileShape)
}

// Lookup finds a model under "provider/model", or else under its name alone.
func (t *Table) Lookup(provider, model string) (Info, bool) {
	prefix := litellmName(provider) + "/"
	var limitsOnly Info
	for _, name := range [...]string{prefix + model, model, strings.TrimPrefix(model, prefix)} {
		info := readEntry(t.entries[name])
		if info.Priced {
			return info, true
		}
		if limitsOnly == (Info{}) {
			limitsOnly = info
		}
	}
	return limitsOnly, limitsOnly != Info{}
}

func litellmName(provider string) string {
	switch provider {
	case "":
		return "openai"
	case "together", "jina":
		return provider + "_ai"
	default:
		return provider
	}
}

// fields are the members of one entry.
type fields map[string]jsontext.Value

func readEntry(entry jsontext.Value) Info {
	var f fields
	if json.Unmarshal(entry, &f, jsontext.AllowDuplicateNames(true)) != nil {
		return Info{}
	}
	info := Info{MaxInputTokens: f.tokens("max_input_tokens"), MaxOutputTokens: f.tokens("max_output_tokens")}
	input, hasInput := f.perMillion("input_cost_per_token")
	output, hasOutput := f.perMillion("output_cost_per_token")
	// Half a price would understate the cost, unless the model writes nothing.
	if !hasInput || !hasOutput && string(f["mode"]) != `"embedding"` {
		return info
	}
	info.Priced, info.Price = true, planner.Price{Input: input, Output: output}
	info.Price.Cached, _ = f.perMillion("cache_read_input_token_cost")
	info.Price.CacheWrite, _ = f.perMillion("cache_creation_input_token_cost")
	info.Price.Long = f.surcharge(input, output)
	return info
}

// surcharge reads members such as input_cost_per_token_above_200k_tokens. Of several
// tiers it takes the first threshold and the highest prices, which never understates.
func (f fields) surcharge(input, output float64) planner.Surcharge {
	long := planner.Surcharge{Above: math.MaxInt32, Input: 1, Output: 1}
	for name := range f {
		base, tier, _ := strings.Cut(name, "_cost_per_token_above_")
		thousands, err := strconv.ParseUint(strings.TrimSuffix(tier, "k_tokens"), 10, 16)
		price, valid := f.perMillion(name)
		switch {
		case err != nil || !valid:
			continue
		case base == "input" && input > 0:
			long.Input = max(long.Input, price/input)
		case base == "output" && output > 0:
			long.Output = max(long.Output, price/output)
		default:
			continue
		}
		long.Above = min(long.Above, int(thousands)*1000)
	}
	if long.Above == math.MaxInt32 {
		return planner.Surcharge{}
	}
	return long
}

func (f fields) number(name string) (float64, bool) {
	value, err := strconv.ParseFloat(string(f[name]), 64)
	if err != nil || value < 0 || value > math.MaxInt32 {
		return 0, false
	}
	return value, true
}

func (f fields) tokens(name string) int {
	value, _ := f.number(name)
	return int(value)
}

// perMillion rounds away the binary noise that would show 1e-7 a token as $0.09999999999999999.
func (f fields) perMillion(name string) (float64, bool) {
	perToken, valid := f.number(name)
	return math.Round(perToken*1e18) / 1e12, valid
}
