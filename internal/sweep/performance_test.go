package sweep

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

// perform runs a scenario through the whole pipeline, and fails unless each row gets its own answer, once and in order.
func perform(t *testing.T, s *scenario) (r result) {
	rows := s.workload()
	synctest.Test(t, func(t *testing.T) {
		server, lines := simulator.New(s.simulated(rows)), 0
		job := s.job(rows)
		job.Transport = distant{server, s.trip}
		job.Deadline = time.Now().Add(10 * longestJob) // in place of hanging
		job.Output.Each = func(line record.Result) error {
			if line.Status != record.OK || !strings.HasPrefix(line.Text, simulator.Mark(prompt(lines, rows[lines]))) {
				return fmt.Errorf("line %d is %s: %.40q", lines+1, line.Status, fmt.Sprint(line.Text, line.Error))
			}
			lines++
			return nil
		}

		start := time.Now()
		_, err := runner.Run(t.Context(), job)
		ledger := server.Ledger()
		r = result{time.Since(start), s.ideal(), ledger.Requests, ledger.Throttled + ledger.Overflowed, ledger.Abandoned}
		if err != nil || lines != len(rows) || ledger.Repaid() > 0 {
			t.Errorf("%d lines, %d paid twice, error %v\n%v", lines, ledger.Repaid(), err, s)
		}
	})
	return r
}

// prompt returns a text of a row's length that starts with its number.
func prompt(number int, r row) string {
	start := strconv.Itoa(number) + " "
	return start + strings.Repeat("x", 4*r.estimate-len(start))
}

func (s *scenario) simulated(rows []row) simulator.Config {
	return simulator.Config{
		Quota: s.quota, Headers: s.headers, Latency: s.latency, Slots: s.slots, Queue: s.queue,
		BytesPerToken: 4 / cmp.Or(s.tokenizer, 1),
		OutputLength: func(request *simulator.Request) int {
			start, _, _ := strings.Cut(request.Prompt, " ")
			number, _ := strconv.Atoi(start)
			return rows[number].OutputTokens
		},
	}
}

func (s *scenario) job(rows []row) runner.Job {
	endpoint := runner.Endpoint{Provider: "openai", BaseURL: "http://sweep.invalid/v1"}
	switch {
	case s.anthropic:
		endpoint = runner.Endpoint{Provider: "anthropic", BaseURL: "http://sweep.invalid"}
	case s.selfHosted:
		endpoint.Provider = "vllm"
	}
	input := func(yield func(record.Row, error) bool) {
		for number, r := range rows {
			if !yield(record.NewRow(prompt(number, r))) {
				return
			}
		}
	}
	return runner.Job{
		Input: runner.Input{Rows: input}, Endpoints: []runner.Endpoint{endpoint},
		Defaults: record.Settings{Model: "model", MaxTokens: s.maxTokens},
		Limits:   runner.Limits{PerMinute: s.ceilings},
	}
}

// distant puts a network between client and server.
type distant struct {
	server http.RoundTripper
	trip   time.Duration
}

func (d distant) RoundTrip(request *http.Request) (*http.Response, error) {
	time.Sleep(d.trip*4/5 + rand.N(d.trip*2/5))
	defer time.Sleep(d.trip)
	return d.server.RoundTrip(request)
}
