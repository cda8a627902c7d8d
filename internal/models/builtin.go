// Package models knows what models cost and how much they read and write,
// from a small dated table or from a price file in LiteLLM's format.
package models

import (
	"strings"
	"time"

	"github.com/batchllm/batchllm/planner"
)

// Info is what is known of one model. A limit that is not known is zero.
type Info struct {
	// Price is known only if Priced.
	Price           planner.Price
	Priced          bool
	MaxInputTokens  int
	MaxOutputTokens int
}

// Builtin returns the built-in table's entry for a model, or the zero Info.
// A dated snapshot or a vendor's prefix resolves to its model, but a name
// that is merely similar does not: a wrong price is worse than none.
func Builtin(model string) Info {
	model = withoutVendor(model)
	for _, name := range [...]string{model, withoutDate(model)} {
		for i := range table {
			if entry := &table[i]; entry.name == name {
				return entry.info()
			}
		}
	}
	return Info{}
}

func withoutVendor(model string) string {
	switch vendor, name, _ := strings.Cut(model, "/"); vendor {
	case "openai", "anthropic", "google", "gemini", "models":
		return name
	default:
		return model
	}
}

func withoutDate(model string) string {
	for _, layout := range [...]string{"-2006-01-02", "-20060102"} {
		if at := len(model) - len(layout); at > 0 && model[at] == '-' {
			if _, err := time.Parse(layout, model[at:]); err == nil {
				return model[:at]
			}
		}
	}
	return model
}
