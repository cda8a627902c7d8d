package forecast

import (
	"time"

	"github.com/batchllm/batchllm/planner"
)

// What is assumed of an answer until one has been measured.
const (
	assumedOutputTokens    = 300
	assumedFirstToken      = time.Second
	assumedTokensPerSecond = 60
)

func assumedLatency(outputTokens float64) time.Duration {
	return assumedFirstToken + planner.Seconds(outputTokens/assumedTokensPerSecond)
}

// habits are what is assumed of a provider until it has been measured.
type habits struct {
	// limits are those of an entry tier, and slots those of a small server with no quota.
	limits planner.Limits
	slots  int
	cap    CapRule
	// cacheReadsFree says that tokens read from a prompt cache count against no limit.
	cacheReadsFree bool
}

func habitsOf(provider string) habits {
	entryTier := planner.Limits{RPM: 5_000, TPM: 2_000_000}
	switch provider {
	case "anthropic":
		return habits{limits: planner.Limits{RPM: 1_000, ITPM: 2_000_000, OTPM: 400_000}, cacheReadsFree: true}
	case "", "openai":
		return habits{limits: entryTier, cap: CapAtLeast}
	case "azure", "cerebras":
		return habits{limits: entryTier, cap: CapAdded}
	case "groq":
		return habits{limits: entryTier, cap: CapAdded, cacheReadsFree: true}
	case "demo":
		return habits{limits: planner.Limits{RPM: 3_000, TPM: 4_000_000}, cap: CapAtLeast}
	case "ollama":
		return habits{slots: 1}
	case "llamacpp":
		return habits{slots: 4}
	case "vllm":
		return habits{slots: 32}
	default:
		return habits{limits: entryTier}
	}
}
