package runner_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

// A batchRoute is a provider and a kind of job.
type batchRoute struct {
	name, provider string
	kind           record.Kind
}

var (
	batchOpenAI    = batchRoute{"openai", "openai", record.Chat}
	batchAnthropic = batchRoute{"anthropic", "anthropic", record.Chat}
	batchEmbed     = batchRoute{"embed", "openai", record.Embed}
	batchRoutes    = []batchRoute{batchOpenAI, batchAnthropic, batchEmbed, {"azure", "azure", record.Chat}, {"azure embed", "azure", record.Embed}}

	batchPrice = planner.Price{Input: 2, Output: 8}
	// batchSteady is a batch that answers its lines evenly over a minute.
	batchSteady = simulator.Course{Start: 5 * time.Second, Work: time.Minute, Cancelling: 5 * time.Second}
)

func batchConfig(courses ...simulator.Course) simulator.Config {
	return simulator.Config{Batches: simulator.BatchConfig{Courses: courses, Shuffled: true}}
}

// rig runs a test of a job that uses the Batch API.
func (route batchRoute) rig(t *testing.T, config simulator.Config, test func(r *rig)) {
	t.Helper()
	t.Run(route.name, func(t *testing.T) {
		inRig(t, config, func(r *rig) {
			r.job.Kind, r.job.BatchAPI, r.job.Money.Price, r.job.Limits.Pack = route.kind, true, &batchPrice, 4
			r.job.Endpoints[0].Provider, r.job.Endpoints[0].Key = route.provider, "sk-of-the-test"
			if route.kind == record.Chat {
				r.job.Defaults.MaxTokens = 100
			}
			if route.provider == "azure" {
				r.job.Endpoints[0].BaseURL, r.job.Transport = "http://a.test", batchLoosely(r.server)
			}
			test(r)
		})
	})
}

func batchOnEachRoute(t *testing.T, config simulator.Config, test func(r *rig)) {
	t.Helper()
	for _, route := range batchRoutes {
		route.rig(t, config, test)
	}
}

type batchTransport func(*http.Request) (*http.Response, error)

func (f batchTransport) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// batchRewriting changes the bodies of the replies to paths that hold a word.
func batchRewriting(next http.RoundTripper, word string, rewrite func([]byte) []byte) batchTransport {
	return func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err != nil || !strings.Contains(request.URL.Path, word) {
			return response, err
		}
		body, err := io.ReadAll(response.Body)
		body = rewrite(body)
		response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		return response, err
	}
}

// batchLoosely words batches as Azure's examples do: capitals, times in strings, and null for counts.
func batchLoosely(next http.RoundTripper) batchTransport {
	status, times, counts := regexp.MustCompile(`"status":"[a-z]`), regexp.MustCompile(`(_at":)(\d+)`), regexp.MustCompile(`("(?:total|completed|failed)":)0`)
	return batchRewriting(next, "/batches", func(body []byte) []byte {
		body = status.ReplaceAllFunc(body, func(found []byte) []byte {
			return append([]byte(`"status":"`), bytes.ToUpper(found[len(found)-1:])...)
		})
		return counts.ReplaceAll(times.ReplaceAll(body, []byte(`$1"$2"`)), []byte(`${1}null`))
	})
}

// batchRoutesTaken counts the output's lines by route.
func (r *rig) batchRoutesTaken() map[record.Route]int {
	r.Helper()
	content, err := os.ReadFile(r.job.Output.Path)
	if err != nil {
		r.Fatal(err)
	}
	routes := map[record.Route]int{}
	for text := range bytes.Lines(content) {
		var line struct {
			outputLine
			Route record.Route `json:"route"`
		}
		if err := json.Unmarshal(text, &line); err != nil {
			r.Fatal(err)
		}
		if routes[line.Route]++; line.Usage == nil {
			continue
		}
		want := batchListPrice(simulator.Usage{InputTokens: line.Usage.InputTokens, OutputTokens: line.Usage.OutputTokens})
		if line.Route == record.Batch {
			want /= 2
		}
		if line.CostUSD == nil || math.Abs(*line.CostUSD-want) > want/1000 {
			r.Fatalf("%s should cost %g", text, want)
		}
	}
	return routes
}

func (r *rig) batchWantRoutes(batch, live int) {
	r.Helper()
	if routes := r.batchRoutesTaken(); routes[record.Batch] != batch || routes[record.Live] != live {
		r.Errorf("the lines took the routes %v, want %d by batch and %d live", routes, batch, live)
	}
}

func batchListPrice(usage simulator.Usage) float64 {
	return (float64(usage.InputTokens)*batchPrice.Input + float64(usage.OutputTokens)*batchPrice.Output) / 1e6
}

// batchBill returns what the provider has billed, and what the same would have cost live.
func (r *rig) batchBill() (billed, live float64) {
	ledger := r.server.Ledger()
	return batchListPrice(ledger.Live) + batchListPrice(ledger.Batch)/2, batchListPrice(ledger.Live) + batchListPrice(ledger.Batch)
}

// batchWantSettled checks a finished job: its output, and that nothing was bought twice or left at the provider.
func (r *rig) batchWantSettled(texts []string, failed ...string) {
	r.Helper()
	r.wantAnswers(texts, failed...)
	r.wantNoneRepaid()
	if ledger := r.server.Ledger(); ledger.BatchesOpen+ledger.FilesLeft > 0 {
		r.Errorf("%d batches and %d uploads are left at the provider", ledger.BatchesOpen, ledger.FilesLeft)
	}
	if open, err := runner.Recall(r.job.Output.Path); err != nil || len(open) > 0 {
		r.Errorf("the state has batches open at %v (%v)", open, err)
	}
}

func (r *rig) batchWantCreated(want int) {
	r.Helper()
	if created := r.server.Ledger().BatchesCreated; created != want {
		r.Errorf("%d batches were created, want %d", created, want)
	}
}

// batchSubmit runs the job once with Detach.
func (r *rig) batchSubmit() {
	r.Helper()
	r.job.Detach = true
	defer func() { r.job.Detach = false }()
	r.run(runner.ErrPending)
}

// batchCron runs the job with Detach until it no longer says to come back.
func (r *rig) batchCron(every time.Duration, want runner.Reason) {
	r.Helper()
	r.job.Detach = true
	for runs := 1; runs <= 40; runs++ {
		began := time.Now()
		summary, err := runner.Run(r.Context(), r.job)
		if !errors.Is(err, runner.ErrPending) {
			if summary.Stopped != want {
				r.Fatalf("run %d ended with %q (%v), want %q", runs, summary.Stopped, err, want)
			}
			return
		}
		if took := time.Since(began); took > time.Minute {
			r.Fatalf("run %d waited for %v", runs, took)
		}
		time.Sleep(every)
	}
	r.Fatal("the job does not end")
}

func (r *rig) batchCancel() runner.Summary {
	r.Helper()
	endpoints, err := runner.Recall(r.job.Output.Path)
	if err != nil || len(endpoints) != 1 {
		r.Fatalf("Recall = %v, %v", endpoints, err)
	}
	endpoints[0].Key = r.job.Endpoints[0].Key
	summary, err := runner.Cancel(r.Context(), runner.Job{Output: r.job.Output, Endpoints: endpoints, Transport: r.job.Transport, Observer: r.job.Observer})
	if err != nil {
		r.Fatal(err)
	}
	return summary
}

// batchKilled runs the job, and leaves its state as a kill would at the nth moment before or after a call.
// It reports whether the run got that far.
func (r *rig) batchKilled(nth int) (killed bool) {
	r.Helper()
	state := r.job.Output.Path + ".batchllm"
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	moment := func() {
		if nth--; nth == 0 {
			if err := os.CopyFS(state+".killed", os.DirFS(state)); err != nil {
				r.Error(err)
			}
			killed = true
			cancel()
		}
	}
	job := r.job
	job.Transport = batchTransport(func(request *http.Request) (*http.Response, error) {
		if !strings.Contains(request.URL.Path, "/batches") && !strings.Contains(request.URL.Path, "/files") {
			return r.job.Transport.RoundTrip(request)
		}
		if moment(); killed {
			return nil, context.Canceled
		}
		defer moment()
		return r.job.Transport.RoundTrip(request)
	})
	if _, err := runner.Run(ctx, job); !killed {
		if err != nil {
			r.Fatal(err)
		}
		return false
	}
	if err := errors.Join(os.RemoveAll(state), os.RemoveAll(r.job.Output.Path), os.Rename(state+".killed", state)); err != nil {
		r.Fatal(err)
	}
	return true
}

// batchRuling scripts the replies to one call, for the first so many times that it is made.
func batchRuling(call simulator.Call, times int, reply *simulator.Reply) func(*simulator.Request) *simulator.Reply {
	return func(request *simulator.Request) *simulator.Reply {
		if request.Call != call || request.InBatch || times == 0 {
			return nil
		}
		times--
		return reply
	}
}
