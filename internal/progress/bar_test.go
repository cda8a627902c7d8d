package progress

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/batchllm/batchllm/runner"
)

// screen plays text on a terminal, and returns its lines and the furthest column that was written.
func screen(text string) (lines []string, widest int) {
	for raw := range strings.SplitSeq(text, "\n") {
		var line []rune
		for pass := range strings.SplitSeq(raw, "\r") {
			drawn := []rune(pass)
			line = append(drawn, line[min(len(drawn), len(line)):]...)
		}
		widest = max(widest, len(line))
		lines = append(lines, strings.TrimRight(string(line), " "))
	}
	return lines, widest
}

func TestBarNeverWrapsOrLeavesRemains(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() int { return random.IntN(1 << random.IntN(31)) }
	for columns := 2; columns <= 200; columns++ {
		var out strings.Builder
		b := bar{w: &out, columns: func() int { return columns }}
		for range 20 {
			p := runner.Progress{Done: some(), Errors: some(), ItemsPerMinute: float64(some()), SecondsLeft: float64(some()), Waiting: strings.Repeat("w", random.IntN(50))}
			p.Total, p.CostUSD = p.Done+some()+1, float64(some())/1000
			b.draw(time.Now(), &p)
			if lines, widest := screen(out.String()); widest >= columns || lines[0] != strings.TrimRight(b.shown, " ") {
				t.Fatalf("%d columns: reached column %d, and shows %q for %q", columns, widest, lines[0], b.shown)
			}
		}
	}
}

func TestBarAt80Columns(t *testing.T) {
	now := time.Now()
	busy := runner.Progress{Done: 4200, Total: 10_000, ItemsPerMinute: 1200, SecondsLeft: 290, Traffic: runner.Traffic{CostUSD: 0.31}}
	limited, down := busy, busy
	limited.Waiting = "token limit"
	down.Waiting, down.WaitUntil = "the service to come back", now.Add(30*time.Second)
	for want, p := range map[string]runner.Progress{
		" 42% [==>.....]  4,200/10,000, 1.2k/min, 4m 50s left, $0.31":                   busy,
		" 42% [==>.....]  4.2k/10k, 1.2k/min, 4m 50s left, $0.31, waiting: token limit": limited,
		" 42% [==>.....]  4.2k/10k, 4m 50s left, $0.31, the service to come back (30s)": down,
	} {
		b := bar{columns: func() int { return 80 }}
		if got := b.line(now, p); got != want {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}

func TestNoticesDoNotGarbleTheBar(t *testing.T) {
	got := told(t, Options{Columns: func() int { return 80 }}, Ending{Error: "end"}, func(d *Display) {
		d.Observe(anOpening)
		d.Observe(runner.Progress{Done: 5, Total: 10, Waiting: "a rather long reason"})
		time.Sleep(time.Second)
		d.Observe(runner.Notice{Message: "hi"})
		time.Sleep(time.Second)
	})
	lines, _ := screen(got)
	if tail := strings.Join(lines[3:], "|"); tail != "hi|batchllm: end|" || strings.Count(got, "5/10") != 2 {
		t.Errorf("the screen ends with %q after %q", tail, got)
	}
}
