package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/batchllm/batchllm/runner"
)

// configured reads a command line as far as its settings. No test in this file sends anything.
func configured(t *testing.T, line, env string) *invocation {
	t.Helper()
	split := splitLine(strings.Fields(line))
	in := newInvocation(nil, io.Discard, io.Discard, variables(env))
	in.command, in.typed = split.command, split.flags
	if err := in.readSettings(); err != nil || split.err != nil {
		t.Fatalf("%s: %v, %v", line, err, split.err)
	}
	return in
}

// describe gives each endpoint as "provider|url|key|headers", or the error.
func describe(endpoints []runner.Endpoint, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var all []string
	for _, e := range endpoints {
		var headers []string
		for _, name := range slices.Sorted(maps.Keys(e.Header)) {
			headers = append(headers, e.Header[name]...)
		}
		all = append(all, strings.TrimRight(fmt.Sprintf("%s|%s|%s|%s", e.Provider, e.BaseURL, e.Key, strings.Join(headers, ",")), "|"))
	}
	return strings.Join(all, " ")
}

func matches(got, want string) bool {
	part, isError := strings.CutPrefix(want, "error: ")
	return got == want || isError && strings.HasPrefix(got, "error: ") && strings.Contains(got, part)
}

func TestWhichKeyGoesWhere(t *testing.T) {
	const (
		both = "OPENAI_API_KEY=oa ANTHROPIC_API_KEY=an "
		pool = "--base-url http://a --base-url http://b "
	)
	tests := []struct{ flags, env, want string }{
		{"", "", "error: set OPENAI_API_KEY"},
		{"--dry-run", "", "openai"},
		{"", "ANTHROPIC_API_KEY=an", "anthropic||an"},
		{"", both, "openai||oa"},
		{"--model claude-haiku-4-5", both, "anthropic||an"},
		{"", both + "BATCHLLM_MODEL=claude-haiku-4-5", "anthropic||an"},
		{"--model claude-haiku-4-5", "OPENAI_API_KEY=oa", "error: set ANTHROPIC_API_KEY"},
		{"--model mystery", "GROQ_API_KEY=gr", "groq||gr"},
		{"--model mystery", both, "error: add --provider"},
		{"--provider demo", both + "BATCHLLM_BASE_URL=http://a BATCHLLM_API_KEY=mine", "demo"},
		{"--provider demo --base-url http://a", "", "error: has no address"},

		{"--model claude-haiku-4-5", both + "OPENAI_BASE_URL=http://relay", "openai|http://relay|oa"},
		{"", "OPENAI_BASE_URL=http://local", "openai|http://local"},
		{"", "OPENAI_BASE_URL=local", "error: OPENAI_BASE_URL: not a URL"},
		{"--provider anthropic", both + "OPENAI_BASE_URL=http://relay ANTHROPIC_BASE_URL=http://gate", "anthropic|http://gate|an"},
		{"--provider azure", "AZURE_OPENAI_API_KEY=az", "error: AZURE_OPENAI_ENDPOINT"},
		{"--provider azure", "AZURE_OPENAI_API_KEY=az AZURE_OPENAI_ENDPOINT=http://res", "azure|http://res|az"},
		{"--provider ollama", both, "ollama"},
		{"", both + "OPENAI_ORG_ID=org OPENAI_PROJECT_ID=project", "openai||oa|org,project"},

		{"--base-url http://a", both + "OPENAI_ORG_ID=org", "openai|http://a"},
		{"", both + "BATCHLLM_BASE_URL=http://a", "openai|http://a"},
		{"--base-url http://a --provider anthropic", both, "anthropic|http://a"},
		{"--base-url http://a", both + "BATCHLLM_API_KEY=mine", "openai|http://a|mine"},
		{"--base-url http://a --api-key-env OPENAI_API_KEY", both + "BATCHLLM_API_KEY=mine", "openai|http://a|oa"},
		{"--base-url http://a --api-key-env none", "BATCHLLM_API_KEY=mine", "openai|http://a"},
		{"--base-url http://a --api-key-env MY_KEY", "", "error: MY_KEY is not set"},
		{"--model gpt-5-mini", "BATCHLLM_API_KEY=mine", "error: set OPENAI_API_KEY"},
		{"--provider openai", "BATCHLLM_API_KEY=mine", "openai||mine"},
		{"--api-key-env ANTHROPIC_API_KEY", both, "anthropic||an"},
		{"--api-key-env A", both + "A=a", "error: add --provider"},
		{"--api-key-env ANTHROPIC_API_KEY --model gpt-5-mini", both, "error: a key for anthropic"},

		{pool + "--api-key-env A --api-key-env B", "A=a B=b", "openai|http://a|a openai|http://b|b"},
		{"--base-url http://a", "BATCHLLM_BASE_URL=http://b", "openai|http://a"},
		{pool, "BATCHLLM_API_KEY=mine", "openai|http://a openai|http://b"},
		{pool + "--api-key-env A", "A=a", "error: never shares one key"},
		{"--base-url http://a:1 --base-url http://a:2 --api-key-env A", "A=a", "error: never shares one key"},
		{"--base-url https://a --base-url http://a --api-key-env A", "A=a", "error: never shares one key"},
		{pool + "--api-key-env A --api-key-env A --api-key-env A", "A=a", "error: by position"},
		{"--base-url http://a/1 --base-url http://A:80/2 --api-key-env A --header H:h", "A=a", "openai|http://a/1|a|h openai|http://A:80/2|a|h"},
		{pool + "--header H:h", "", "error: never shares a header"},
		{pool, "BATCHLLM_HEADER=H:h", "error: never shares a header"},
		{pool + "--header H:1 --header H:2", "", "openai|http://a||1 openai|http://b||2"},
		{"--base-url http://a --header G:1 --header H:2 --base-url http://b", "", "openai|http://a||1,2 openai|http://b"},
	}
	for _, tt := range tests {
		in := configured(t, "run "+tt.flags, tt.env)
		err := in.chooseEndpoints()
		if got := describe(in.job.Endpoints, err); !matches(got, tt.want) {
			t.Errorf("%s with %q:\ngot  %s\nwant %s", tt.flags, tt.env, got, tt.want)
		}
	}
}

func TestAStoredAddressGetsAKeyByTheSameRules(t *testing.T) {
	const key = "OPENAI_API_KEY=oa "
	tests := []struct{ stored, flags, env, want string }{
		{"https://api.openai.com/v1", "", key + "OPENAI_BASE_URL=http://relay", "openai|https://api.openai.com/v1|oa"},
		{"http://relay/v1", "", key + "OPENAI_BASE_URL=http://relay/v1?sig=1", "openai|http://relay/v1?sig=1|oa"},
		{"http://relay/v1", "", key, "openai|http://relay/v1"},
		{"http://relay/v1", "", key + "OPENAI_BASE_URL=http://other/v1", "openai|http://relay/v1"},
		{"http://relay/v1", "--api-key-env A", key + "A=a", "openai|http://relay/v1|a"},
		{"http://relay/v1", "--base-url http://other/v1 --api-key-env A", "A=a", "error: http://relay/v1"},
	}
	for _, tt := range tests {
		in := configured(t, "cancel "+tt.flags, tt.env)
		if got := describe(in.recalledEndpoints([]runner.Endpoint{{Provider: openAI, BaseURL: tt.stored}})); !matches(got, tt.want) {
			t.Errorf("%s, %q with %q:\ngot  %s\nwant %s", tt.stored, tt.flags, tt.env, got, tt.want)
		}
	}
}

func TestTypedFlagsOverrideAndVariablesAreDefaults(t *testing.T) {
	job := configured(t, "run --rpm 5", "BATCHLLM_MODEL=m BATCHLLM_RPM=nonsense BATCHLLM_MAX_RETRIES=0 BATCHLLM_MAX_COST=1").job
	if job.Defaults.Model != "m" || job.Overrides.Model != "" || job.Limits.PerMinute.RPM != 5 || *job.Retries.Max != 0 {
		t.Errorf("got %+v", job)
	}
	if job.Retries.MaxWait != 0 || job.Money.MaxCost != 0 {
		t.Errorf("a setting that was not given is %v, %v", job.Retries.MaxWait, job.Money.MaxCost)
	}
	if job := configured(t, "run --model typed", "BATCHLLM_MODEL=m").job; job.Overrides.Model != "typed" {
		t.Errorf("got %+v", job.Overrides)
	}
}
