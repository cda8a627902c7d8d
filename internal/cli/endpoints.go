package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
	"github.com/batchllm/batchllm/runner/provider"
)

const keyVariable = "BATCHLLM_API_KEY"

// A destination is an endpoint that has no key yet.
type destination struct {
	spec spec
	// url is "" for the provider's own address.
	url string
	// home says that the provider's own key may go there. A --base-url is never home.
	home bool
}

// chooseEndpoints applies the rules for provider, address and key.
func (in *invocation) chooseEndpoints() (err error) {
	chosen, err := in.chooseProvider()
	if err != nil {
		return err
	}
	if in.job.Kind == record.Embed && !serves(chosen, record.Embed) {
		return fmt.Errorf("%s makes no embeddings; name another --provider or --model", chosen.Name)
	}
	destinations, err := in.destinationsOf(chosen)
	if err != nil {
		return err
	}
	in.job.Endpoints, err = in.endpointsAt(destinations)
	return err
}

func (in *invocation) destinationsOf(s spec) ([]destination, error) {
	switch {
	case s.Name == demo && in.wasTyped("base-url"):
		return nil, errors.New("the demo provider runs inside batchllm and has no address; drop --base-url or the provider")
	case s.Name == demo:
		return []destination{{spec: s}}, nil
	case len(in.where.urls) == 0:
		home, err := in.homeOf(s)
		return []destination{home}, err
	}
	var pool []destination
	for _, address := range in.where.urls {
		pool = append(pool, destination{spec: s, url: address})
	}
	return pool, nil
}

// homeOf is the address in the provider's own variable, or else its own.
func (in *invocation) homeOf(s spec) (destination, error) {
	address := strings.TrimSpace(in.getenv(s.URLVariable))
	if _, err := originOf(address); address != "" && err != nil {
		return destination{}, fmt.Errorf("%s: %w", s.URLVariable, err)
	}
	if address == "" && s.BaseURL == "" {
		return destination{}, fmt.Errorf("%s has no address of its own: set %s, or use --base-url", s.Name, s.URLVariable)
	}
	return destination{spec: s, url: address, home: true}, nil
}

// endpointsAt gives each destination the key and the headers that may go to it.
func (in *invocation) endpointsAt(destinations []destination) ([]runner.Endpoint, error) {
	if destinations[0].spec.Name == demo {
		return []runner.Endpoint{{Provider: demo, API: in.where.api}}, nil
	}
	urls := make([]string, len(destinations))
	for i, d := range destinations {
		urls[i] = d.url
	}
	variables, err := in.where.keyVariablesFor(urls)
	if err != nil {
		return nil, err
	}
	headers, err := in.where.headersFor(urls)
	if err != nil {
		return nil, err
	}
	if spansHosts(urls) && variables[0] == "" && in.secret(keyVariable) != "" {
		in.note(runner.Warning, "key", keyVariable+" is not used, since a pool that spans hosts never shares one key. Give each --base-url its --api-key-env.")
	}

	var endpoints []runner.Endpoint
	for i, d := range destinations {
		key, err := in.keyFor(d, variables[i], spansHosts(urls))
		if err != nil {
			return nil, err
		}
		in.addAccountHeaders(d, headers[i])
		endpoints = append(endpoints, runner.Endpoint{Provider: d.spec.Name, BaseURL: d.url, Key: key, Header: headers[i], API: in.where.api})
	}
	return endpoints, nil
}

// keyFor returns the key for a destination. named is its --api-key-env, or "".
func (in *invocation) keyFor(d destination, named string, spanning bool) (string, error) {
	variable := named
	if variable == "" {
		variable = in.implicitKeyVariable(d, spanning)
	}
	if err := checkOwner(d, variable); err != nil {
		return "", err
	}
	if variable == "" || variable == noKey {
		if variable == "" && d.home && !d.spec.SelfHosted && !in.dryRun && !d.mayBeKeyless() {
			return "", in.missingKey(d.spec)
		}
		in.adviseOnKey(keylessAdvice(d))
		return "", nil
	}
	key := in.secret(variable)
	switch {
	case in.dryRun:
	case key == "":
		return "", fmt.Errorf("--api-key-env takes the name of a variable, never a key, and %s is not set or is empty", shownVariable(variable))
	case strings.ContainsFunc(key, func(r rune) bool { return unicode.IsControl(r) || r > unicode.MaxASCII }):
		return "", fmt.Errorf("the key in %s holds a line break or another character that no key has; set it again", shownVariable(variable))
	}
	in.adviseOnKey("Check the key in " + shownVariable(variable) + ".")
	return key, nil
}

// mayBeKeyless says that a provider's variable points at another server, which may well need no key.
func (d destination) mayBeKeyless() bool {
	return d.url != "" && d.spec.BaseURL != "" && !sameOrigin(d.url, d.spec.BaseURL)
}

// implicitKeyVariable names the variable that holds a destination's key when no flag does, or is "".
func (in *invocation) implicitKeyVariable(d destination, spanning bool) string {
	var candidates []string
	if d.home {
		candidates = slices.Clone(d.spec.KeyVariables)
	}
	// This key may be anyone's, so it does not go to a provider that was only guessed.
	if !spanning && (d.url != "" || in.where.provider != nil) {
		candidates = append(candidates, keyVariable)
	}
	for _, variable := range candidates {
		if in.secret(variable) != "" {
			return variable
		}
	}
	return ""
}

// checkOwner keeps one provider's key from another provider's own address.
func checkOwner(d destination, variable string) error {
	if d.url != "" || slices.Contains(d.spec.KeyVariables, variable) {
		return nil
	}
	for _, owner := range provider.All() {
		if slices.Contains(owner.KeyVariables, variable) {
			return fmt.Errorf("%s is a key for %s, but this job goes to %s; change --api-key-env, --provider or --model", variable, owner.Name, d.spec.Name)
		}
	}
	return nil
}

func (in *invocation) missingKey(s spec) error {
	var elsewhere string
	if in.where.provider == nil {
		elsewhere = "\nFor another provider add --provider NAME, and for a server of your own --base-url URL."
	}
	return fmt.Errorf("no key for %s: set %s, or try batchllm with no key: --provider demo%s", s.Name, listed(s.KeyVariables, "or"), elsewhere)
}

func keylessAdvice(d destination) string {
	if d.home && len(d.spec.KeyVariables) > 0 {
		return "No key was sent: set " + listed(d.spec.KeyVariables, "or") + ". To try batchllm with no key, use --provider demo."
	}
	return "No key was sent: a --base-url gets one only from --api-key-env NAME or " + keyVariable + ", never from a provider's own variable."
}

func (in *invocation) adviseOnKey(advice string) {
	if !slices.Contains(in.keyAdvice, advice) {
		in.keyAdvice = append(in.keyAdvice, advice)
	}
}

// addAccountHeaders adds the likes of OPENAI_ORG_ID, which go only where the provider's key may.
func (in *invocation) addAccountHeaders(d destination, headers http.Header) {
	if !d.home {
		return
	}
	for variable, header := range d.spec.HeaderVariables {
		if value := in.secret(variable); value != "" && headers.Get(header) == "" {
			headers.Set(header, value)
		}
	}
}

// secret reads a variable, less the line break that a secret often has from its file.
func (in *invocation) secret(variable string) string { return strings.TrimSpace(in.getenv(variable)) }

// shownVariable returns a variable's name only if it cannot be a key that was typed in its place.
// Names are short words in capitals, and keys have long runs that mix letters and digits.
func shownVariable(variable string) string {
	const longestWord, longestMixedWord = 20, 8
	for word := range strings.SplitSeq(variable, "_") {
		notName := strings.ContainsFunc(word, func(r rune) bool { return (r < 'A' || r > 'Z') && !unicode.IsDigit(r) })
		if notName || len(word) > longestWord || len(word) > longestMixedWord && strings.ContainsFunc(word, unicode.IsDigit) {
			return "the named variable"
		}
	}
	return variable
}
