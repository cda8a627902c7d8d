package oracle

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

var (
	chatParams = openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}}
	turns      = []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))}
	hi         = provider.Call{Requests: []*record.Request{{Model: "m", MaxTokens: 99, Messages: []record.Message{{Role: "user", Text: "hi"}}}}}
)

func TestTheSDKsReadTheSimulatorsAnswersAsWeDo(t *testing.T) {
	// Each gets a new server, whose first answer is always the same.
	server := func() *simulator.Server { return simulator.New(simulator.Config{Key: key}) }
	same := func(config provider.Config, text string, input, output int64) {
		t.Helper()
		config.Key, config.Transport = key, server()
		ours := must(provider.New(config)).Do(t.Context(), hi).Answers[0]
		if text == "" || ours.Text != text || input == 0 || int64(ours.Usage.InputTokens) != input || int64(ours.Usage.OutputTokens) != output {
			t.Errorf("the SDK read %q with %d and %d tokens, and we %+v", text, input, output, ours)
		}
	}
	chat := must(openAIClient(server()).Chat.Completions.New(t.Context(), chatParams))
	same(provider.Config{}, chat.Choices[0].Message.Content, chat.Usage.PromptTokens, chat.Usage.CompletionTokens)
	response := must(openAIClient(server()).Responses.New(t.Context(), responses.ResponseNewParams{Model: "m", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("hi")}}))
	same(provider.Config{API: record.ResponsesAPI}, response.OutputText(), response.Usage.InputTokens, response.Usage.OutputTokens)
	message := must(anthropicClient(server()).Messages.New(t.Context(), anthropic.MessageNewParams{Model: "m", MaxTokens: 99, Messages: turns}))
	same(provider.Config{Provider: "anthropic"}, message.Content[0].Text, message.Usage.InputTokens, message.Usage.OutputTokens)

	vectors := must(openAIClient(server()).Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "e", Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String("hi")}}))
	ours := must(provider.New(provider.Config{Key: key, Transport: server()})).Do(t.Context(), provider.Call{Requests: []*record.Request{{Kind: record.Embed, Model: "e", Text: "hi"}}})
	for i, component := range ours.Answers[0].Embedding {
		if theirs := float32(vectors.Data[0].Embedding[i]); theirs != component {
			t.Fatalf("component %d is %v for the SDK and %v for us", i, theirs, component)
		}
	}
}

func TestTheSDKsReadTheSimulatorsErrors(t *testing.T) {
	server := simulator.New(simulator.Config{Key: "another"})
	_, err := openAIClient(server).Chat.Completions.New(t.Context(), chatParams)
	if refusal, ok := errors.AsType[*openai.Error](err); !ok || refusal.StatusCode != http.StatusUnauthorized || refusal.Message == "" {
		t.Errorf("OpenAI: %v", err)
	}
	_, err = anthropicClient(server).Messages.New(t.Context(), anthropic.MessageNewParams{Model: "m", MaxTokens: 9, Messages: turns})
	if refusal, ok := errors.AsType[*anthropic.Error](err); !ok || refusal.StatusCode != http.StatusUnauthorized {
		t.Errorf("Anthropic: %v", err)
	}
}

func halfFinishing() *simulator.Server {
	return simulator.New(simulator.Config{Key: key, Batches: simulator.BatchConfig{Courses: []simulator.Course{{Work: time.Minute, Unfinished: 0.5, Cancelling: time.Minute}}}})
}

func TestOpenAIsSDKDrivesABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, sdk := t.Context(), openAIClient(halfFinishing())
		api, _ := must(provider.New(provider.Config{})).Batches()
		lines := must(api.AppendLine(must(api.AppendLine(nil, "a", hi)), "b", hi))
		file := must(sdk.Files.New(ctx, openai.FileNewParams{File: openai.File(bytes.NewReader(lines), "in.jsonl", "application/jsonl"), Purpose: openai.FilePurposeBatch}))
		batch := must(sdk.Batches.New(ctx, openai.BatchNewParams{
			InputFileID: file.ID, Endpoint: openai.BatchNewParamsEndpointV1ChatCompletions, CompletionWindow: "24h", Metadata: map[string]string{"k": "v"},
		}))
		time.Sleep(time.Hour)
		if status := must(sdk.Batches.Cancel(ctx, batch.ID)).Status; status != openai.BatchStatusCancelling {
			t.Errorf("status = %s", status)
		}
		time.Sleep(time.Hour)
		batch = must(sdk.Batches.Get(ctx, batch.ID))
		listed := must(sdk.Batches.List(ctx, openai.BatchListParams{})).Data
		if batch.Status != openai.BatchStatusCancelled || batch.RequestCounts.Completed != 1 || len(listed) != 1 || listed[0].Metadata["k"] != "v" {
			t.Fatalf("%s among %d", batch.RawJSON(), len(listed))
		}
		content, err := sdk.Files.Content(ctx, batch.OutputFileID)
		if err != nil {
			t.Fatal(err)
		}
		defer content.Body.Close()
		var line struct {
			Response struct {
				Body jsontext.Value `json:"body"`
			} `json:"response"`
		}
		var completion openai.ChatCompletion
		if err := errors.Join(json.Unmarshal(must(io.ReadAll(content.Body)), &line), completion.UnmarshalJSON(line.Response.Body)); err != nil || completion.Choices[0].Message.Content == "" {
			t.Errorf("%s: %v", line.Response.Body, err)
		}
		if !must(sdk.Files.Delete(ctx, file.ID)).Deleted {
			t.Error("the upload was not deleted")
		}
	})
}

func messageBatchOf(ids ...string) (params anthropic.MessageBatchNewParams) {
	for _, id := range ids {
		params.Requests = append(params.Requests, anthropic.MessageBatchNewParamsRequest{
			CustomID: id, Params: anthropic.MessageBatchNewParamsRequestParams{Model: "m", MaxTokens: 99, Messages: turns},
		})
	}
	return params
}

func TestAnthropicsSDKDrivesABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, batches := t.Context(), anthropicClient(halfFinishing()).Messages.Batches
		batch := must(batches.New(ctx, messageBatchOf("a", "b")))
		time.Sleep(time.Hour)
		must(batches.Cancel(ctx, batch.ID, anthropic.MessageBatchCancelParams{}))
		time.Sleep(time.Hour)
		batch = must(batches.Get(ctx, batch.ID, anthropic.MessageBatchGetParams{}))
		if listed := must(batches.List(ctx, anthropic.MessageBatchListParams{})).Data; batch.ProcessingStatus != "ended" || batch.CreatedAt.IsZero() || len(listed) != 1 {
			t.Fatalf("%s among %d", batch.RawJSON(), len(listed))
		}
		results, blocks := batches.ResultsStreaming(ctx, batch.ID, anthropic.MessageBatchResultsParams{}), map[string]int{}
		defer results.Close()
		for results.Next() {
			blocks[results.Current().Result.Type] = len(results.Current().Result.Message.Content)
		}
		if !maps.Equal(blocks, map[string]int{"succeeded": 1, "canceled": 0}) || results.Err() != nil {
			t.Errorf("%v, %v", blocks, results.Err())
		}
	})
}

func TestBatchOrders(t *testing.T) {
	var sdk, ours recorder
	order := func(name string, lines string) {
		t.Helper()
		api, _ := must(provider.New(provider.Config{Provider: name, Key: key, Transport: &ours})).Batches()
		_, _ = api.Create(t.Context(), provider.BatchOrder{ // the recorder's reply names no batch
			Tag: "tag", FileID: "f", First: hi.Requests[0], Lines: io.NewSectionReader(strings.NewReader(lines), 0, int64(len(lines))),
		})
		sdk.matches(t, &ours)
	}
	must(openAIClient(&sdk).Batches.New(t.Context(), openai.BatchNewParams{
		InputFileID: "f", Endpoint: openai.BatchNewParamsEndpointV1ChatCompletions, CompletionWindow: "24h", Metadata: map[string]string{"batchllm": "tag"},
	}))
	order("openai", "")

	must(anthropicClient(&sdk).Messages.Batches.New(t.Context(), messageBatchOf("a", "b")))
	api, _ := must(provider.New(provider.Config{Provider: "anthropic"})).Batches()
	inBlocks := provider.Call{Requests: []*record.Request{{Model: "m", MaxTokens: 99, Messages: []record.Message{{Role: "user", Parts: jsontext.Value(`[{"type":"text","text":"hi"}]`)}}}}}
	order("anthropic", string(must(api.AppendLine(must(api.AppendLine(nil, "a", inBlocks)), "b", inBlocks))))
}
