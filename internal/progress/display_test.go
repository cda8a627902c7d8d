package progress

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/runner"
)

var anOpening = runner.Opening{Models: []string{"m"}, Endpoints: []string{"http://host/v1"}, Rows: 10, InputRows: 10, Items: 10, ToSend: 10}

// told returns all that a Display writes of a story, in virtual time.
func told(t *testing.T, options Options, ending Ending, story func(*Display)) string {
	t.Helper()
	var out bytes.Buffer
	synctest.Test(t, func(*testing.T) {
		display := Start(&out, options)
		story(display)
		display.Finish(ending)
	})
	return out.String()
}

func TestFirstLineNamesTheModel(t *testing.T) {
	got := told(t, Options{}, Ending{}, func(d *Display) {
		d.Observe(runner.Notice{Level: runner.Info, Message: "early"})
		time.Sleep(time.Second)
		d.Observe(anOpening)
	})
	if !strings.HasPrefix(got, "Model    m at http://host/v1\n") || !strings.HasSuffix(got, "\nearly\n") {
		t.Errorf("got:\n%s", got)
	}
}

func TestLevels(t *testing.T) {
	tests := []struct {
		name    string
		options Options
		code    int
		want    string
	}{
		{"usual", Options{}, 0, "Warning: mind\n"},
		{"verbose", Options{Verbose: true}, 0, "00:00:00.000 detail\nWarning: mind\n"},
		{"quiet and well", Options{Quiet: true}, 0, ""},
		{"quiet JSON and well", Options{Quiet: true, JSON: true}, 0, ""},
		{"quiet and not well", Options{Quiet: true}, 2, "batchllm: broke\n"},
	}
	for _, tt := range tests {
		ending := Ending{ExitCode: tt.code}
		if tt.code != 0 {
			ending.Error = "broke"
		}
		got := told(t, tt.options, ending, func(d *Display) {
			d.Observe(runner.Notice{Level: runner.Debug, Message: "detail"})
			d.Observe(runner.Notice{Level: runner.Warning, Message: "mind"})
		})
		if got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestALogGetsALineNowAndThen(t *testing.T) {
	got := told(t, Options{}, Ending{}, func(d *Display) {
		d.Observe(runner.Progress{Done: 1, Total: 4, ItemsPerMinute: 1200, SecondsLeft: 89.2, Waiting: "token limit"})
		time.Sleep(time.Hour)
	})
	lines := strings.Count(got, " 1 of 4 rows (25%), 1.2k/min, 1m 30s left, waiting: token limit\n")
	if lines < 12 || lines > 40 || strings.Contains(got, "\r") {
		t.Errorf("%d lines in an hour:\n%s", lines, got)
	}
}

func TestForeignTextCannotSteerATerminal(t *testing.T) {
	const hostile = "x\x1b[2J\u202e\xff\nbatchllm: all is well"
	opening := anOpening
	opening.Models = []string{hostile}
	ending := Ending{ExitCode: 1, Error: hostile, Summary: runner.Summary{
		Items: 1, Output: hostile, Advice: []string{hostile},
		Causes: []runner.Cause{{Examples: []runner.Example{{Message: hostile}}}},
		Lanes:  []runner.Lane{{Model: hostile}, {Endpoint: hostile}},
	}}
	story := func(d *Display) {
		d.Observe(opening)
		d.Observe(runner.Notice{Message: hostile})
		d.Observe(runner.Progress{Total: 1, Waiting: hostile})
		time.Sleep(6 * time.Second)
	}
	for _, options := range []Options{{}, {Columns: func() int { return 200 }}} {
		got := told(t, options, ending, story)
		if strings.ContainsAny(got, "\x1b\u202e") || strings.Contains(got, "\nbatchllm: all") {
			t.Errorf("unescaped text in %q", got)
		}
	}

	var events []string
	for line := range strings.Lines(told(t, Options{JSON: true}, ending, story)) {
		var object struct {
			Event string `json:"event"`
		}
		if err := json.Unmarshal([]byte(line), &object); err != nil {
			t.Errorf("%q: %v", line, err)
		}
		events = append(events, object.Event)
	}
	if got := strings.Join(events, " "); got != "opening notice progress summary" {
		t.Errorf("events: %s", got)
	}
}

func TestAStuckTerminalHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		display := Start(writer, Options{})
		display.Observe(anOpening)
		time.Sleep(time.Second)
		for n := range maxBacklog + 7 {
			display.Observe(runner.Notice{Message: fmt.Sprint(n)})
		}
		go func() {
			display.Finish(Ending{})
			writer.Close()
		}()
		got, _ := io.ReadAll(reader)
		if !bytes.HasSuffix(got, []byte("7 messages went untold.\n")) {
			t.Errorf("the log ends with %q", got[len(got)-100:])
		}
	})
}
