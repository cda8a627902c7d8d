package sink

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func answered(row int, input, text string) record.Result {
	return record.Result{Row: row, Input: jsontext.Value(input), Answer: record.Answer{
		Status: record.OK, Text: text, FinishReason: "stop", Model: "m", RequestID: "req_1",
		Usage: record.Usage{InputTokens: 12, OutputTokens: 40}, Billed: true,
		Route: record.Live, Attempts: 1, Latency: 812 * time.Millisecond,
		AnsweredAt: time.Date(2027, 1, 2, 4, 4, 5, 999, time.FixedZone("", 3600)),
	}}
}

func embedded(row int, vector ...float32) record.Result {
	result := answered(row, `"text"`, "")
	result.Embedding, result.FinishReason, result.Usage.OutputTokens = vector, "", 0
	return result
}

func failed(row int, input string, kind record.FailureKind, httpStatus int) record.Result {
	failure := &record.Failure{Kind: kind, HTTPStatus: httpStatus, Message: "no"}
	return record.Result{Row: row, Input: jsontext.Value(input), Answer: record.Failed(failure)}
}

func with(result record.Result, change func(*record.Result)) record.Result {
	change(&result)
	return result
}

func invalidAnswer(r *record.Result) {
	r.Status, r.Error = record.Error, &record.Failure{Kind: record.InvalidAnswer, Message: "no"}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func writeAll(t testing.TB, w Writer, results ...record.Result) {
	t.Helper()
	for i := range results {
		must(t, w.Write(&results[i]))
	}
	must(t, w.Flush())
}

func render(t testing.TB, o Options, results ...record.Result) string {
	t.Helper()
	var text strings.Builder
	w, err := NewWriter(&text, o)
	must(t, err)
	writeAll(t, w, results...)
	return text.String()
}

func TestFormat(t *testing.T) {
	tests := []struct {
		path, format  string
		kind          record.Kind
		want, problem string
	}{
		{path: "out.jsonl", want: JSONL},
		{path: "-", want: JSONL},
		{path: "results", want: JSONL},
		{path: "OUT.CSV", want: CSV},
		{path: "out.csv", format: "OpenAI", want: OpenAI},
		{path: "v.npy", kind: record.Embed, want: NPY},
		{path: "v.npy", format: "jsonl", kind: record.Embed, want: JSONL},
		{path: "v.npy", problem: "batchllm embed"},
		{path: "-", format: "npy", kind: record.Embed, problem: "needs a file"},
		{path: "results/", problem: "is a folder"},
		{path: "out.xlsx", problem: "name a .csv file"},
		{path: "out.parquet", problem: "name a .jsonl file"},
		{path: "out.jsonl.gz", format: "jsonl", problem: "compress it afterwards"},
		{path: "out", format: "xml", problem: `"xml" is not one of`},
	}
	for _, tt := range tests {
		t.Run(tt.path+" "+tt.format, func(t *testing.T) {
			got, err := Format(tt.path, tt.format, tt.kind)
			if tt.problem != "" {
				wantError(t, err, tt.problem)
			} else if got != tt.want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, tt.want)
			}
		})
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func TestStreamGetsWholeLinesUntilItFails(t *testing.T) {
	writes := 0
	w, err := NewWriter(writerFunc(func(data []byte) (int, error) {
		if data[len(data)-1] != '\n' || len(data) > 2*flushBytes {
			t.Errorf("a write of %d bytes ends in %q", len(data), data[len(data)-1])
		}
		if writes++; writes == 3 {
			return 0, io.ErrClosedPipe
		}
		return len(data), nil
	}), Options{})
	must(t, err)
	result := answered(1, `"p"`, strings.Repeat("x", 10000))
	for i := 0; i < 1000 && err == nil; i++ {
		err = w.Write(&result)
	}
	for _, err := range []error{err, w.Write(&result), w.Flush()} {
		if !errors.Is(err, io.ErrClosedPipe) || writes != 3 {
			t.Errorf("got %v after %d writes, want the stream's error after 3", err, writes)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	chat := func(sentences int) record.Result {
		text := strings.Repeat("The quick brown fox, it's said, jumps. ", sentences)
		result := answered(123456, fmt.Sprintf(`{"id":"doc-1","prompt":%q}`, text), text)
		result.ID, result.Priced, result.CostUSD = jsontext.Value(`"doc-1"`), true, 12*0.15e-6+40*0.6e-6
		return result
	}
	run := func(name string, o Options, result record.Result) {
		b.Run(name, func(b *testing.B) {
			w, err := NewWriter(io.Discard, o)
			must(b, err)
			b.ReportAllocs()
			for b.Loop() {
				if err := w.Write(&result); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for _, format := range []string{JSONL, CSV, OpenAI} {
		o := Options{Format: format, Columns: []string{"id", "prompt"}}
		run(format+"/short", o, chat(5))
		run(format+"/long", o, chat(500))
	}
	run("jsonl/keep-fields", Options{KeepFields: []string{"id"}}, chat(5))
	run("jsonl/vector", Options{Kind: record.Embed}, embedded(1, randomVector(1536)...))
}
