package provider

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
)

func batchesOf(t *testing.T, config Config) (*Client, BatchAPI) {
	client := newClient(t, config)
	api, ok := client.Batches()
	if !ok {
		t.Fatalf("%s has no Batch API", config.Provider)
	}
	return client, api
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func submit(t *testing.T, api BatchAPI, tag string, call Call, count int) (Batch, error) {
	var lines []byte
	for i := range count {
		lines = must(api.AppendLine(lines, fmt.Sprint("line-", i), call))
	}
	section := io.NewSectionReader(bytes.NewReader(lines), 0, int64(len(lines)))
	return api.Create(t.Context(), BatchOrder{Tag: tag, FileID: must(api.Upload(t.Context(), tag, section)), Lines: section, First: call.Requests[0]})
}

func TestBatchesAgainstTheSimulator(t *testing.T) {
	chat := callOf(requestOf(chatRow, "")) // its parameters hold line breaks
	for _, tt := range []struct {
		config Config
		call   Call
	}{{Config{}, chat}, {Config{Provider: "demo"}, packOf("a", "b")}, {Config{Provider: "anthropic"}, chat}, {Config{Provider: "azure", BaseURL: "https://r.test"}, chat}} {
		synctest.Test(t, func(t *testing.T) {
			server := simulator.New(simulator.Config{Batches: simulator.BatchConfig{Shuffled: true, Courses: []simulator.Course{{Work: time.Minute, Unfinished: 0.3}}}})
			tt.config.Transport = server
			client, api := batchesOf(t, tt.config)
			batch := must(submit(t, api, "tag", tt.call, 10))
			time.Sleep(25 * time.Hour)
			if batch = must(api.Get(t.Context(), batch.ID)); !batch.Ended || batch.Total != 10 || (batch.Tag == "tag") != api.Limits().Tagged {
				t.Errorf("%s: %+v", tt.config.Provider, batch)
			}
			got := map[string]int{}
			err := api.Results(t.Context(), batch, func(string) (BatchShape, bool) { return client.BatchShape(tt.call), true }, func(_ string, reply Reply) error {
				got[fmt.Sprint(reply.Verdict, len(reply.Answers), reply.Usage.InputTokens > 0, reply.MaybeBilled)]++
				return nil
			})
			if want := map[string]int{fmt.Sprint(Answered, len(tt.call.Requests), true, false): 7, fmt.Sprint(Retry, 0, false, false): 3}; err != nil || !maps.Equal(got, want) {
				t.Errorf("%s: results %v, %v", tt.config.Provider, got, err)
			}
			for _, id := range must(api.FindUploads(t.Context(), "tag")) {
				if err := errors.Join(api.DeleteFile(t.Context(), id), api.DeleteFile(t.Context(), id)); err != nil {
					t.Error(err)
				}
			}
			if left := server.Ledger().FilesLeft; left != 0 {
				t.Errorf("%s: %d files left", tt.config.Provider, left)
			}
		})
	}
}

func TestListCancelAndQueueLimits(t *testing.T) {
	for _, provider := range []string{"openai", "anthropic"} {
		synctest.Test(t, func(t *testing.T) {
			_, api := batchesOf(t, Config{Provider: provider, Transport: simulator.New(simulator.Config{
				Batches: simulator.BatchConfig{QueuedTokens: 10_000, Courses: []simulator.Course{{Unfinished: 1, Cancelling: time.Minute}}},
			})})
			start := time.Now()
			for range 130 {
				must(submit(t, api, "tag", callOf(prompt("m", "hi")), 1))
				time.Sleep(time.Second)
			}
			listed := must(api.List(t.Context(), start.Add(10*time.Second)))
			if err := api.Cancel(t.Context(), listed[0].ID); len(listed) != 120 || err != nil || !must(api.Get(t.Context(), listed[0].ID)).Cancelling {
				t.Errorf("%s: %d listed; cancel: %v", provider, len(listed), err)
			}
			batch, err := submit(t, api, "tag", callOf(prompt("m", longText("word", 50_000))), 1)
			if refusal, ok := errors.AsType[*BatchError](err); ok {
				batch.OverQueueLimit = refusal.OverQueueLimit && refusal.Refused()
			} else {
				batch = must(api.Get(t.Context(), batch.ID))
			}
			if !batch.OverQueueLimit {
				t.Errorf("%s: %+v, %v", provider, batch, err)
			}
		})
	}
}

func TestCreateIsRefusedOnlyWhenItCertainlyHadNoEffect(t *testing.T) {
	lost := func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }
	for i, tt := range []struct {
		provider string
		server   roundTripper
		verdict  Verdict
		refused  bool
	}{
		{"openai", replying(400, ""), FailRow, true},
		{"openai", replying(429, ""), Throttled, true},
		{"openai", replying(503, ""), Retry, false},
		{"openai", replying(200, "{}"), Retry, false},
		{"openai", lost, Retry, false},
		{"azure", replying(200, `{"id":"f","status":"pending"}`), Retry, true},
	} {
		_, api := batchesOf(t, Config{Provider: tt.provider, BaseURL: "https://r.test", Transport: tt.server})
		_, err := api.Create(t.Context(), BatchOrder{FileID: "f", First: prompt("m", "hi")})
		if failure, ok := errors.AsType[*BatchError](err); !ok || failure.Refused() != tt.refused || failure.Reply.Verdict != tt.verdict {
			t.Errorf("case %d: %#v", i, err)
		}
	}
}

func TestAzuresLooseBatch(t *testing.T) {
	_, api := batchesOf(t, Config{Transport: replying(200, `{"id":"b","status":"Completed","created_at":"2030-01-01T00:00:00+00:00","error_file_id":null,"request_counts":{"total":null}}`)})
	if batch := must(api.Get(t.Context(), "b")); !batch.Ended || batch.Created.Year() != 2030 {
		t.Errorf("%+v", batch)
	}
}

func TestResultsReadAllThatCanBeReadAndReportTheRest(t *testing.T) {
	client, api := batchesOf(t, Config{Key: "sk-SECRET1", Transport: replying(200, `{"custom_id":"bad","response":{"status_code":400,"body":{"error":"sk-SECRET1"}}}
		{"custom_id":"torn","resp
		{"custom_id":"foreign"}
		{"custom_id":"good","response":{"status_code":200,"body":`+goodChat+`},"error":null}`)})
	var got []string
	shape := func(id string) (BatchShape, bool) { return client.BatchShape(callOf(prompt("m", ""))), id != "foreign" }
	err := api.Results(t.Context(), Batch{OutputFileID: "f"}, shape, func(id string, reply Reply) error {
		got = append(got, fmt.Sprintf("%s %d %v", id, len(reply.Answers), reply.Failure))
		return nil
	})
	if want := "bad 0 [redacted], foreign 0 <nil>, good 1 <nil>"; strings.Join(got, ", ") != want || err == nil {
		t.Errorf("%q, %v", got, err)
	}
}
