package report

import (
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

// render leaves the page among the test's artifacts, where `go test -artifacts` keeps it for a browser.
func render(t *testing.T, name string, status runner.Status) string {
	t.Helper()
	var page strings.Builder
	if err := Write(&page, name, status); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(t.ArtifactDir(), "report.html"), []byte(page.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	if fault := regexp.MustCompile(`NaN|Inf\b|ZgotmplZ|%!|<script|href=|src=|url\(|@import`).FindString(stripText(page.String())); fault != "" {
		t.Errorf("the page has %q", fault)
	}
	if !strings.Contains(page.String()[:200], Mark) {
		t.Error("the page does not start with its mark")
	}
	return page.String()
}

// stripText drops escaped markup, which may say anything.
func stripText(page string) string {
	return regexp.MustCompile(`&lt;.*?&gt;`).ReplaceAllString(page, "")
}

func visibleText(page string) string {
	_, body, _ := strings.Cut(page, "<body>")
	return html.UnescapeString(strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " ")), " "))
}

func TestEveryKindOfJobMakesSense(t *testing.T) {
	oneAnswer := runner.Traffic{Requests: 1, Answered: 1, Unpriced: 1}
	tests := []struct {
		name           string
		status         runner.Status
		want, unwanted []string
	}{
		{"no runs", jobOf(), []string{"No run has started"}, []string{"Cost"}},
		{"finished", jobOf(liveRun(10)), []string{
			"Finished: all 5,940 rows ok", "Cost $5.94", "Limit used 96% of 186k tokens a minute", "429s 30 0.5% of 5,990 requests", "Down 1m in 1 outage",
			"a burst of 6k runs off the top", "what the limit allows", "Concurrency", "Latency", "Time 8m 10m +25%", "Cost $11.88 $5.94 −50%",
		}, []string{"Errors", "Runs"}},
		{"errors", jobOf(changed(liveRun(10), func(r *runner.PastRun) {
			r.Summary.OK, r.Summary.Truncated, r.Summary.Errors, r.Summary.Stopped = 5930, 3, 7, runner.ErrRowsFailed
			r.Summary.Causes = []runner.Cause{{Kind: record.Refusal, Count: 7, Billed: 7, Examples: []runner.Example{{Row: 12, Message: "No.", Input: `"p"`}}}}
		})), []string{"Finished: 5,930 of 5,940 rows ok", "3 truncated 7 failed", `refusal 7 rows Billed, so only --redo failed tries again Row 12 No. "p"`, "cut 3 answers"}, nil},
		{"stopped", jobOf(changed(liveRun(10), func(r *runner.PastRun) {
			r.Summary.Items, r.Summary.Missing, r.Summary.Stopped = 6000, 60, runner.ErrDailyQuota
			r.Summary.StopMessage, r.Summary.RetryAt = "The quota is spent.", evening.Add(time.Hour)
		})), []string{"Stopped: 5,940 of 6,000 rows done", "The quota is spent.", "again after 2027-01-0", "So far"}, []string{"Difference"}},
		{"killed", jobOf(changed(liveRun(10), unfinished)),
			[]string{"Killed or crashed: 5,940 of 10,000 rows done", "Time 10m", "Cost $5.94", "Not ok so far: 4 rows", "Throughput"}, []string{"left"}},
		{"running", runner.Status{Running: true, Runs: []runner.PastRun{changed(liveRun(2), unfinished), changed(liveRun(10), unfinished)}},
			[]string{"Running: 5,940 of 10,000 rows done", "About 5m 50s was left", "running 5,940 of", "killed 1,740 of"}, nil},
		{"just started", runner.Status{Running: true, Runs: []runner.PastRun{{Started: evening, Opening: runner.Opening{Rows: 2, Items: 6}}}},
			[]string{"Running: 0 of 6 lines done", "only just started"}, []string{"Cost"}},
		{"batches", runner.Status{OpenBatches: 2, Runs: []runner.PastRun{changed(liveRun(10), batchRun)}},
			[]string{"Waiting for batches: 4,500 of 5,940 rows done", "in open batches", "Cost unknown open batches are not counted yet"},
			[]string{"Throughput", "429", "$0", "a minute"}},
		{"trial of one row", jobOf(runner.PastRun{
			Started: evening, Opening: runner.Opening{Rows: 1, Items: 1, InputRows: 50, Trial: true},
			Timeline: []runner.Progress{{At: evening, Done: 1, Traffic: oneAnswer}}, Summary: &runner.Summary{Items: 1, OK: 1, Traffic: oneAnswer},
		}), []string{"Trial finished: 1 row ok", "The whole input has 50 rows"}, []string{"Throughput", "$0"}},
		{"rerun that sent nothing", jobOf(liveRun(10), changed(liveRun(10), idleRerun)),
			[]string{"This run sent nothing", "sent anything was run 1", "Throughput", "5,940 answers in 10m, cost $5.94"}, nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			text := visibleText(render(t, "out.jsonl", tt.status))
			for _, phrase := range slices.Concat(tt.want, tt.unwanted) {
				if want := slices.Contains(tt.want, phrase); strings.Contains(text, phrase) != want {
					t.Errorf("has %q: %v, want %v, in:\n%s", phrase, !want, want, text)
				}
			}
		})
	}
}

// saying puts a text wherever a user's or a server's words can come.
func saying(text string) func(*runner.PastRun) {
	return func(r *runner.PastRun) {
		r.Opening.Models, r.Opening.Endpoints = []string{text}, []string{text}
		r.Summary.Lanes[0].Model, r.Summary.Lanes[0].Endpoint = text, text
		r.Summary.Stopped, r.Summary.StopMessage, r.Summary.Advice = runner.ErrAllFailing, text, []string{text}
		r.Summary.Causes = []runner.Cause{{Kind: record.BadRequest, HTTPStatus: 400, Count: 1, Examples: []runner.Example{{Row: 1, Message: text, Input: text}}}}
	}
}

func TestForeignTextStaysText(t *testing.T) {
	const markup = `"></title></style><img src=x onerror=alert(1)><marquee>{{.}}`
	page := render(t, markup, jobOf(changed(liveRun(10), saying(markup+"\u202e\x00"))))
	if strings.Contains(page, "<img") || strings.Contains(page, "<marquee") || strings.ContainsAny(page, "\u202e\x00") {
		t.Errorf("the text became part of the page:\n%s", page)
	}
	if got := strings.Count(visibleText(page), markup); got != 9 {
		t.Errorf("the text shows %d times, want 9", got)
	}
}

func hugeJob() runner.Status {
	last := changed(liveRun(600), saying(strings.Repeat("long", 1<<16)))
	last.Summary.Causes[0].Examples = slices.Repeat(last.Summary.Causes[0].Examples, 50)
	last.Summary.Causes, last.Summary.Lanes = slices.Repeat(last.Summary.Causes, 100), slices.Repeat(last.Summary.Lanes, 100)
	return jobOf(append(slices.Repeat([]runner.PastRun{liveRun(10)}, 999), last)...)
}

func TestPageStaysSmall(t *testing.T) {
	page := render(t, "out.jsonl", hugeJob())
	if len(page) > 100<<10 {
		t.Errorf("the page has %d bytes", len(page))
	}
	for _, want := range []string{"In all, 1,000 runs", "88 rarer causes", "And 76 more"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestThroughputIsDrawnToScale(t *testing.T) {
	run := runner.PastRun{Started: evening}
	// The third reading is from a clock that was set back, and the last is too soon to stand alone.
	for _, reading := range []struct{ second, answered, allowed int }{{60, 50, 0}, {120, 150, 100}, {110, 160, 100}, {230, 150, 100}, {240, 150, 100}} {
		run.Timeline = append(run.Timeline, runner.Progress{
			At: evening.Add(time.Duration(reading.second) * time.Second), Outage: reading.second > 120,
			AllowedPerMinute: float64(reading.allowed), Traffic: runner.Traffic{Requests: 1, Answered: reading.answered},
		})
	}
	got := workOf(runsOf(jobOf(run))).Main
	want := &chart{
		Title: "Throughput", Detail: "rows a minute", Levels: []string{"100", "50", "0"},
		Times: []tick{{"0s", "0.0"}, {"1m", "25.0"}, {"2m", "50.0"}, {"3m", "75.0"}},
		Marks: []mark{
			{"", active, area, "M0 500L125 500L375 0L750 1000H1000V1000H0Z"},
			{"answered", active, line, "M0 500L125 500L375 0L750 1000H1000"},
			{"what the limit allows", quiet, dashes, "M250 0L375 0L750 0H1000"},
			{"outage", bad, band, "M500 0H1000V1000H500Z"},
		},
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func BenchmarkWrite(b *testing.B) {
	for name, status := range map[string]runner.Status{"small": jobOf(liveRun(1)), "huge": hugeJob()} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := Write(io.Discard, "out.jsonl", status); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
