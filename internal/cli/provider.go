package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
	"github.com/batchllm/batchllm/runner/provider"
)

const (
	openAI = "openai"
	demo   = "demo"
)

// chooseProvider goes by --provider, else an address, else the model's name, else the key that is set.
func (in *invocation) chooseProvider() (spec, error) {
	if in.where.provider != nil {
		return in.where.provider, nil
	}
	usual, _ := provider.Lookup(openAI)
	// Relays serve every vendor's models, so at an address the model's name says nothing.
	if len(in.where.urls) > 0 || in.getenv(usual.URLVariable) != "" {
		return usual, nil
	}
	model := in.model()
	if maker, ok := provider.ForModel(model); ok {
		return maker, nil
	}
	switch keyed := in.providersWithKey(); {
	case len(keyed) == 1:
		return keyed[0], nil
	case len(keyed) > 1:
		return in.chooseAmong(keyed, model)
	case len(in.where.keyVariables) > 0 && !in.dryRun:
		return nil, fmt.Errorf("nothing says whose key %s holds; add --provider or --base-url", shownVariable(in.where.keyVariables[0]))
	default:
		return usual, nil
	}
}

// model is the job's model as far as it can be told before the job starts, or "".
func (in *invocation) model() string {
	if in.job.Overrides.Model != "" {
		return in.job.Overrides.Model
	}
	return cmp.Or(in.modelOfFirstRows(), in.job.Defaults.Model)
}

// providersWithKey lists the providers that can do the job, and whose key is set or is the one that --api-key-env names.
func (in *invocation) providersWithKey() []spec {
	var keyed []spec
	for _, each := range provider.All() {
		if serves(each, in.job.Kind) && slices.ContainsFunc(each.KeyVariables, in.offersKey) {
			keyed = append(keyed, each)
		}
	}
	return keyed
}

func (in *invocation) offersKey(variable string) bool {
	if len(in.where.keyVariables) > 0 {
		return slices.Contains(in.where.keyVariables, variable)
	}
	return in.secret(variable) != ""
}

// chooseAmong settles between several keys. A job stays with the provider that it began with, so
// that a key set since does not make it pay again. A model of unknown make is never guessed at.
func (in *invocation) chooseAmong(keyed []spec, model string) (spec, error) {
	if earlier := in.earlierProvider(keyed); earlier != nil {
		return earlier, nil
	}
	var choices []string
	for _, each := range keyed {
		choices = append(choices, each.Name)
	}
	first := slices.IndexFunc(keyed, func(s spec) bool { return defaultModel(s, in.job.Kind) != "" })
	if model != "" && !in.dryRun || first < 0 {
		return nil, fmt.Errorf("keys are set for %s, and no model's name says which to use; add --provider", listed(choices, "and"))
	}
	in.note(runner.Info, "provider", fmt.Sprintf("Keys are set for %s. This job uses %s; --provider chooses another.", listed(choices, "and"), keyed[first].Name))
	return keyed[first], nil
}

func (in *invocation) earlierProvider(among []spec) spec {
	if in.job.Output.Path == "" {
		return nil
	}
	status, _ := runner.Inspect(in.job.Output.Path) // a job with no state has no runs
	for _, run := range slices.Backward(status.Runs) {
		for _, each := range among {
			if slices.ContainsFunc(run.Opening.Endpoints, func(address string) bool { return in.isHome(each, address) }) {
				return each
			}
		}
	}
	return nil
}

// isHome says whether a provider's key may go to an address: its own, or the one in its variable.
func (in *invocation) isHome(s spec, address string) bool {
	return sameOrigin(address, s.BaseURL) || sameOrigin(address, in.getenv(s.URLVariable))
}

func serves(s spec, kind record.Kind) bool {
	return slices.ContainsFunc(s.APIs, func(api record.API) bool { return (api == record.EmbeddingsAPI) == (kind == record.Embed) })
}

func defaultModel(s spec, kind record.Kind) string {
	if kind == record.Embed {
		return s.EmbedModel
	}
	return s.ChatModel
}
