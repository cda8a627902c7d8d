package journal

import (
	"bytes"
	"flag"
	"math"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
)

var update = flag.Bool("update", false, "rewrite the golden journal, which strands every user's stored answers")

const goldenPath = "testdata/journal.golden"

// The samples set every stored field, each to a value of its own.
var (
	sampleItem = Item{Key: keyOf(1), Fingerprint: identity.Fingerprint{Text: keyOf(2), Settings: [8]uint32{1, 2, 3, 4, 5, 6, 7, 1 << 31}}, Copy: 300}

	sampleAnswers = []record.Answer{
		{
			Status: record.Error, Error: &record.Failure{Kind: record.InvalidAnswer, HTTPStatus: 200, Message: "no label", RequestID: "req_1"},
			Text: "café\n\x00", Value: jsontext.Value(`{"n":1.50}`), Embedding: []float32{1, -0.25, math.SmallestNonzeroFloat32},
			FinishReason: "stop", Reasoning: "because", ToolCalls: jsontext.Value(`[1]`), Logprobs: jsontext.Value(`[2]`),
			Choices: jsontext.Value(`[3]`), Body: jsontext.Value(`[4]`), Model: "model-a", RequestID: "req_2",
			Usage:  record.Usage{InputTokens: 1000, CachedTokens: 200, CacheWriteTokens: 30, HourWriteTokens: 20, OutputTokens: 40, ReasoningTokens: 5},
			Billed: true, CostUSD: 0.00003, Priced: true, Route: record.Batch, Attempts: 3, Latency: 812 * time.Millisecond, AnsweredAt: noon,
		},
		{Status: record.OK, Text: "yes", Billed: true, Route: record.Live, AnsweredAt: noon},
		{Status: record.Truncated, Priced: true, AnsweredAt: noon},
		record.Failed(&record.Failure{Kind: record.Timeout}),
	}

	sampleStart = Start{
		At: noon, Kind: record.Embed, Provider: "openai", Model: "model-a", Endpoints: []string{"https://a.example", "https://b.example"},
		Settings: map[record.Setting]string{record.SettingModel: "model-a", record.SettingSystem: "Be brief"}, Input: "00ff", Trial: true,
		Redo: "failed", RedoBefore: 33, NewBudget: true, Opening: jsontext.Value(`{"rows":4}`),
	}
	sampleEnd    = End{At: noon.Add(time.Minute), Finished: true, Summary: jsontext.Value(`{"ok":1}`)}
	sampleOutput = Output{Stamp: "stamp", Trial: true}
	sampleSpans  = []Span{{33, 200}, {1 << 33, 1 << 34}}
	sampleStep   = Step{
		Tag: "tag", FileID: "file_1", NoStrays: true, Ordered: noon, ID: "batch_1", Cancelled: true, Collected: true, CostUSD: 0.5,
		Outlook: Outlook{QueueTokens: 900, Rejections: 2, RejectedAt: noon},
	}
	sampleBatch = Batch{
		Tag: "tag", At: noon, Provider: "openai", Endpoint: "https://a.example", API: "responses", Model: "model-a", Tokens: 70, Ahead: 80,
		Price: &planner.Price{Input: 1, Output: 2}, ReservedUSD: 0.75, Schema: jsontext.Value(`{"type":"object"}`),
		Shapes:   []jsontext.Value{jsontext.Value(`{"a":1}`), jsontext.Value(`{"b":2}`)},
		Requests: 2, LivePace: jsontext.Value(`{"c":3}`),
	}
	sampleLines = []Line{{Shape: 1, Items: []Item{sampleItem, {Key: keyOf(3)}}}, {Items: []Item{{Key: keyOf(4)}}}}
)

// sampleJournal returns a journal with every kind of record.
func sampleJournal(t testing.TB) []byte {
	r := versionRecord()
	r.Start(sampleStart)
	r.Reuse(sampleSpans)
	for at := range sampleAnswers {
		r.Answer(&sampleItem, here, &sampleAnswers[at], at == 0)
	}
	r.Progress(jsontext.Value(`{"done":4}`))
	r.Output(sampleOutput)
	r.End(sampleEnd)
	r.Reserve(1, 4)
	r.Reserve(1<<40, 2)
	r.Settle(1, 0.125)
	r.Batch(&sampleBatch, sampleLines)
	r.Step(sampleStep)
	r.Step(Step{Tag: "another", Closed: true})
	check(t, r.err)
	return r.data
}

func readGolden(t *testing.T) []byte {
	if *update {
		check(t, os.WriteFile(goldenPath, sampleJournal(t), 0o644))
	}
	golden, err := os.ReadFile(goldenPath)
	check(t, err)
	return golden
}

func TestGoldenJournalIsWrittenTheSame(t *testing.T) {
	if got, want := sampleJournal(t), readGolden(t); !bytes.Equal(got, want) {
		t.Errorf("the stored format has changed:\n got %q\nwant %q", got, want)
	}
}

func TestGoldenJournalReadsBack(t *testing.T) {
	golden := readGolden(t)
	j := view(t, plant(t, t.TempDir(), golden))
	offsets, kinds := map[kind]int64{}, ""
	_, err := scan(j.file, j.Size(), func(offset int64, f frame) error {
		offsets[f.kind()], kinds = offset, kinds+string(f.kind())
		if f.kind() == kindReuse {
			equal(t, "spans", decodeSpans(f.payload()), sampleSpans)
		}
		return nil
	})
	check(t, err)
	equal(t, "kinds", kinds, "VSUAAAAPOERRCBTT")

	batch := sampleBatch
	batch.Offset, batch.Step = offsets[kindBatch], sampleStep
	equal(t, "history", j.History, History{
		Runs: []*Run{{Start: sampleStart, Offset: offsets[kindStart], End: &sampleEnd}}, Batches: []*Batch{&batch},
		Outlook: sampleStep.Outlook, Outputs: []Output{sampleOutput}, Answers: 4, spent: 0.625, reserved: map[int64]float64{1 << 40: 2},
	})
	lines, err := j.Lines(&batch)
	check(t, err)
	equal(t, "lines", lines, sampleLines)
	for at, got := range readAll(t, j) {
		want := sampleAnswers[at]
		equal(t, "answer", got, stored{answer: want, Entry: Entry{
			Item: sampleItem, Place: got.Place, Origin: here, Status: want.Status, Route: want.Route,
			Billed: want.Billed, Interim: at == 0, Attempts: want.Attempts, CostUSD: want.CostUSD, Usage: want.Usage,
			priced: want.Priced, latency: want.Latency.Milliseconds(), unixTime: want.AnsweredAt.Unix(),
		}})
	}
	var points []string
	check(t, j.Timelines(func(run int, point jsontext.Value) error {
		equal(t, "run", run, 0)
		points = append(points, string(point))
		return nil
	}))
	equal(t, "timeline", points, []string{`{"done":4}`})
}

// A field that is added to one of these types, and is not stored, must not go unnoticed.
func TestSamplesSetEveryField(t *testing.T) {
	answer := sampleAnswers[0]
	for _, sample := range []any{answer, answer.Usage, *answer.Error, sampleItem, sampleStart, sampleEnd, sampleOutput} {
		for field, value := range reflect.ValueOf(sample).Fields() {
			if value.IsZero() {
				t.Errorf("no sample sets %T.%s", sample, field.Name)
			}
		}
	}
}
