package runner_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/goleak"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a job in a folder of its own, against a simulator, in virtual time.
type rig struct {
	*testing.T
	server *simulator.Server
	job    runner.Job
	// notices and took are those of the last run.
	notices []runner.Notice
	took    time.Duration
}

// inRig runs a test in a bubble. Unless the config says otherwise, an answer takes a second.
func inRig(t *testing.T, config simulator.Config, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newRig(t, config)) })
}

func newRig(t *testing.T, config simulator.Config) *rig {
	if config.Latency == (simulator.Latency{}) {
		config.Latency.Base = time.Second
	}
	dir := t.TempDir()
	r := &rig{T: t, server: simulator.New(config)}
	r.job = runner.Job{
		Input:     runner.Input{Path: filepath.Join(dir, "in.jsonl")},
		Output:    runner.Output{Path: filepath.Join(dir, "out.jsonl")},
		Endpoints: []runner.Endpoint{{BaseURL: "http://a.test/v1"}},
		Defaults:  record.Settings{Model: "m"},
		Transport: r.server,
		Observer: func(event runner.Event) {
			if notice, ok := event.(runner.Notice); ok {
				r.notices = append(r.notices, notice)
			}
		},
	}
	return r
}

func perMinute(requests float64) quota.Config {
	return quota.Config{Limits: []quota.Limit{{Dimension: planner.Requests, Amount: requests, Window: time.Second}}}
}

func numbered(n int) []string {
	texts := make([]string, n)
	for at := range texts {
		texts[at] = fmt.Sprintf("text number %d.", at+1)
	}
	return texts
}

// input writes one row for each text: a JSON object as it stands, and anything else as a string.
func (r *rig) input(texts ...string) {
	r.Helper()
	var rows strings.Builder
	for _, text := range texts {
		if !strings.HasPrefix(text, "{") {
			text = fmt.Sprintf("%q", text)
		}
		rows.WriteString(text + "\n")
	}
	if err := os.WriteFile(r.job.Input.Path, []byte(rows.String()), 0o600); err != nil {
		r.Fatal(err)
	}
}

// run runs the job, and checks how it ends: "" is success.
func (r *rig) run(want runner.Reason) runner.Summary {
	r.Helper()
	return r.runIn(r.Context(), want)
}

func (r *rig) runIn(ctx context.Context, want runner.Reason) runner.Summary {
	r.Helper()
	r.notices = nil
	began := time.Now()
	summary, err := runner.Run(ctx, r.job)
	r.took = time.Since(began)
	if want == "" && err != nil || want != "" && !errors.Is(err, want) || summary.Stopped != want {
		r.Fatalf("Run ended with %q (%v) after %v, want %q; summary %+v", summary.Stopped, err, r.took, want, summary)
	}
	return summary
}

// sends runs the job, and checks how many answers it bought.
func (r *rig) sends(want int) runner.Summary {
	r.Helper()
	summary := r.run("")
	if summary.Answered != want {
		r.Fatalf("the run bought %d answers, want %d", summary.Answered, want)
	}
	return summary
}

// said returns the last run's notices on a topic.
func (r *rig) said(topic string) string {
	var messages []string
	for _, notice := range r.notices {
		if notice.Topic == topic {
			messages = append(messages, notice.Message)
		}
	}
	return strings.Join(messages, "\n")
}

func (r *rig) wantSaid(topic string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(r.said(topic), part) {
			r.Errorf("notices on %q lack %q: %q", topic, part, r.said(topic))
		}
	}
}

type outputLine struct {
	Row       int             `json:"row"`
	ID        jsontext.Value  `json:"id"`
	Sample    int             `json:"sample"`
	Status    record.Status   `json:"status"`
	Output    jsontext.Value  `json:"output"`
	Embedding []float32       `json:"embedding"`
	Error     *record.Failure `json:"error"`
	Attempts  int             `json:"attempts"`
	Usage     *record.Usage   `json:"usage"`
	CostUSD   *float64        `json:"cost_usd"`
}

func (r *rig) lines(suffix string) []outputLine {
	r.Helper()
	file, err := os.Open(r.job.Output.Path + suffix)
	if err != nil {
		r.Fatal(err)
	}
	defer file.Close()
	var lines []outputLine
	for scanner := bufio.NewScanner(file); scanner.Scan(); {
		var line outputLine
		if err := json.Unmarshal(scanner.Bytes(), &line); err != nil {
			r.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

// wantAnswers checks that the output answers each text in its place, but for those that must have failed.
func (r *rig) wantAnswers(texts []string, failed ...string) {
	r.Helper()
	lines := r.lines("")
	if len(lines) != len(texts) {
		r.Fatalf("%d lines for %d rows", len(lines), len(texts))
	}
	for at, line := range lines {
		right := line.Status == record.OK && line.answers(texts[at])
		if slices.Contains(failed, texts[at]) {
			right = line.Status == record.Error
		}
		if !right || line.Row != at+1 {
			r.Fatalf("line %d is %+v (%v), for %q", at+1, line, line.Error, texts[at])
		}
	}
}

func (l outputLine) answers(text string) bool {
	if l.Embedding != nil {
		return slices.Equal(l.Embedding, simulator.Vector(text, len(l.Embedding)))
	}
	return strings.Contains(string(l.Output), simulator.Mark(text))
}

func (r *rig) wantNoneRepaid() {
	r.Helper()
	if repaid := r.server.Ledger().Repaid(); repaid > 0 {
		r.Errorf("%d answers were bought twice", repaid)
	}
}

func refusal(status int, code, message string) *simulator.Reply {
	return &simulator.Reply{Status: status, Body: fmt.Sprintf(`{"error":{"message":%q,"type":%q,"code":%[2]q}}`, message, code)}
}

// refusing scripts one reply to every request that holds any of the texts.
func refusing(reply *simulator.Reply, texts ...string) func(*simulator.Request) *simulator.Reply {
	return func(request *simulator.Request) *simulator.Reply {
		if slices.ContainsFunc(texts, func(text string) bool { return request.Prompt == text || slices.Contains(request.Inputs, text) }) {
			return reply
		}
		return nil
	}
}

// hosts routes each request by its host.
type hosts map[string]*simulator.Server

func (h hosts) RoundTrip(request *http.Request) (*http.Response, error) {
	return h[request.URL.Host].RoundTrip(request)
}

// pool gives the job one endpoint for each config.
func (r *rig) pool(configs ...simulator.Config) {
	transport := hosts{}
	r.job.Endpoints, r.job.Transport = nil, transport
	for at, config := range configs {
		config.Latency.Base = time.Second
		host := fmt.Sprintf("%c.test", 'a'+at)
		transport[host] = simulator.New(config)
		r.job.Endpoints = append(r.job.Endpoints, runner.Endpoint{BaseURL: "http://" + host + "/v1"})
	}
}
