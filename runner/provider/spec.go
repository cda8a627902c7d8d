package provider

import (
	"slices"
	"strings"
	"time"

	"github.com/batchllm/batchllm/io/record"
)

// A Spec is one provider's row in the table. Treat it as read-only.
type Spec struct {
	Name string
	// BaseURL is empty for a provider at which each customer has an address of their own.
	BaseURL string
	// KeyVariables may hold the key; the first that is set wins.
	KeyVariables []string
	// URLVariable may hold another address, to which the key then goes.
	URLVariable string
	// HeaderVariables maps variables to the headers that they fill.
	HeaderVariables map[string]string
	// ChatModel and EmbedModel are cheap defaults, where there are any.
	ChatModel, EmbedModel string
	// APIs are the wire formats that it serves, the usual one first.
	APIs []record.API
	// SelfHosted servers need no key, and queue what they cannot serve at once.
	SelfHosted bool
	// CacheReadsFree says that cached tokens do not count against its limits.
	CacheReadsFree bool

	aliases       []string
	modelPrefixes []string // of the models that only it serves
	keyHeader     string   // empty for a bearer token
	capField      string   // of chat completions; empty for max_tokens
	requestWindow time.Duration
	schemas       schemaSupport
	embeds        embedRules
	batches       batchRules
}

const (
	demo      = "demo"
	openAI    = "openai"
	azure     = "azure"
	anthropic = "anthropic"

	day = 24 * time.Hour
)

var (
	chatOnly      = []record.API{record.ChatAPI}
	chatAndEmbed  = []record.API{record.ChatAPI, record.EmbeddingsAPI}
	allOpenAIAPIs = []record.API{record.ChatAPI, record.ResponsesAPI, record.EmbeddingsAPI}
	everyAPI      = []record.API{record.ChatAPI, record.ResponsesAPI, record.MessagesAPI, record.EmbeddingsAPI}
)

var specs = []*Spec{
	{
		Name: openAI, BaseURL: "https://api.openai.com/v1",
		KeyVariables: []string{"OPENAI_API_KEY"}, URLVariable: "OPENAI_BASE_URL",
		HeaderVariables: map[string]string{"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"},
		ChatModel:       "gpt-6-luna", EmbedModel: "text-embedding-3-small", APIs: allOpenAIAPIs,
		modelPrefixes: []string{"gpt-", "chatgpt-", "o1", "o3", "o4", "ft:gpt-", "text-embedding-3", "text-embedding-ada"},
		capField:      maxCompletionTokens, schemas: strictSchemas,
		embeds:  embedRules{limit: openAIPack},
		batches: openAIBatchRules,
	},
	{
		Name: anthropic, BaseURL: "https://api.anthropic.com",
		KeyVariables: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}, URLVariable: "ANTHROPIC_BASE_URL",
		ChatModel: "claude-haiku-5-5", APIs: []record.API{record.MessagesAPI}, CacheReadsFree: true,
		modelPrefixes: []string{"claude-"}, keyHeader: "X-Api-Key",
		batches: anthropicBatchRules,
	},
	{
		Name: "gemini", BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai",
		KeyVariables: []string{"GOOGLE_API_KEY", "GEMINI_API_KEY"},
		ChatModel:    "gemini-3.5-flash-lite", EmbedModel: "gemini-embedding-001", APIs: chatAndEmbed,
		aliases: []string{"google"}, modelPrefixes: []string{"gemini-", "models/gemini-"},
		embeds: embedRules{
			limit: PackLimit{Inputs: 100, TokensPerInput: 8192, Known: true}, arraysOnly: true,
			byModel: []modelPack{{"embedding-001", PackLimit{TokensPerInput: 2048}}},
		},
	},
	{
		Name:         azure,
		KeyVariables: []string{"AZURE_OPENAI_API_KEY"}, URLVariable: "AZURE_OPENAI_ENDPOINT", APIs: allOpenAIAPIs,
		aliases: []string{"azure-openai"}, keyHeader: "Api-Key", capField: maxCompletionTokens, schemas: strictSchemas,
		embeds:  embedRules{limit: openAIPack},
		batches: azureBatchRules,
	},
	{
		Name: "openrouter", BaseURL: "https://openrouter.ai/api/v1",
		KeyVariables: []string{"OPENROUTER_API_KEY"},
		ChatModel:    "openai/gpt-6-luna", EmbedModel: "openai/text-embedding-3-small", APIs: allOpenAIAPIs,
	},
	{
		Name: "groq", BaseURL: "https://api.groq.com/openai/v1",
		KeyVariables: []string{"GROQ_API_KEY"},
		ChatModel:    "openai/gpt-oss-20b", APIs: []record.API{record.ChatAPI, record.ResponsesAPI}, CacheReadsFree: true,
		capField: maxCompletionTokens, requestWindow: day,
	},
	{
		Name: "mistral", BaseURL: "https://api.mistral.ai/v1",
		KeyVariables: []string{"MISTRAL_API_KEY"},
		ChatModel:    "mistral-small-latest", EmbedModel: "mistral-embed", APIs: chatAndEmbed,
		modelPrefixes: []string{"mistral-", "ministral-", "magistral-", "codestral-", "devstral-", "pixtral-", "open-mistral-"},
		embeds:        embedRules{limit: PackLimit{Inputs: 256, Tokens: 16_384, TokensPerInput: 8192}, dimensionsField: "output_dimension"},
	},
	{
		Name: "together", BaseURL: "https://api.together.xyz/v1",
		KeyVariables: []string{"TOGETHER_API_KEY"},
		ChatModel:    "openai/gpt-oss-20b", APIs: chatAndEmbed,
		embeds: embedRules{arraysOnly: true},
	},
	{
		Name: "deepseek", BaseURL: "https://api.deepseek.com",
		KeyVariables: []string{"DEEPSEEK_API_KEY"},
		ChatModel:    "deepseek-chat", APIs: chatOnly,
		modelPrefixes: []string{"deepseek-"}, schemas: jsonModeOnly,
	},
	{
		Name: "voyage", BaseURL: "https://api.voyageai.com/v1",
		KeyVariables: []string{"VOYAGE_API_KEY"},
		EmbedModel:   "voyage-4-lite", APIs: []record.API{record.EmbeddingsAPI},
		aliases: []string{"voyageai"}, modelPrefixes: []string{"voyage-"},
		embeds: embedRules{
			limit:           PackLimit{Inputs: 1000, Tokens: 120_000, TokensPerInput: 32_000, Known: true},
			byModel:         []modelPack{{"-lite", PackLimit{Tokens: 1_000_000}}, {"voyage-4", PackLimit{Tokens: 320_000}}},
			dimensionsField: "output_dimension", truncateField: "truncation",
		},
	},
	{
		Name: "vllm", BaseURL: "http://localhost:8000/v1",
		KeyVariables: []string{"VLLM_API_KEY"}, APIs: allOpenAIAPIs, SelfHosted: true,
		embeds: embedRules{limit: localPack},
	},
	{
		Name: "llamacpp", BaseURL: "http://localhost:8080/v1",
		KeyVariables: []string{"LLAMA_API_KEY"}, APIs: everyAPI, SelfHosted: true,
		aliases: []string{"llama.cpp", "llama-cpp"},
		embeds:  embedRules{limit: localPack},
	},
	{
		Name: "ollama", BaseURL: "http://localhost:11434/v1",
		APIs: allOpenAIAPIs, SelfHosted: true,
		// Only Ollama's own endpoint can be told not to cut a long text.
		embeds: embedRules{limit: localPack, rootPath: "/api/embed", truncateField: "truncate", arraysOnly: true},
	},
	{
		Name: demo, BaseURL: "http://demo.invalid/v1",
		ChatModel: "demo-chat", EmbedModel: "demo-embed", APIs: allOpenAIAPIs,
		capField: maxCompletionTokens,
		embeds:   embedRules{limit: openAIPack},
		batches:  demoBatchRules,
	},
}

// All returns every provider, in the order in which their keys should be looked for.
func All() []*Spec { return slices.Clone(specs) }

// Lookup finds a provider by its name, in any case.
func Lookup(name string) (*Spec, bool) {
	name = strings.ToLower(name)
	return find(func(spec *Spec) bool { return spec.Name == name || slices.Contains(spec.aliases, name) })
}

// ForModel finds the provider that a model's name points to. Open models, which many serve, point to none.
func ForModel(model string) (*Spec, bool) {
	model = strings.ToLower(model)
	hasTag := strings.Contains(model, ":") && !strings.HasPrefix(model, "ft:") // as Ollama's have
	if hasTag || strings.HasPrefix(model, "gpt-oss") {
		return nil, false
	}
	return find(func(spec *Spec) bool { return hasAnyPrefix(model, spec.modelPrefixes...) })
}

func find(matches func(*Spec) bool) (*Spec, bool) {
	if at := slices.IndexFunc(specs, matches); at >= 0 {
		return specs[at], true
	}
	return nil, false
}

func (s *Spec) serves(api record.API) bool { return slices.Contains(s.APIs, api) }

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
