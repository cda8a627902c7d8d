package forecast

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/batchllm/batchllm/io/record"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// waves returns the meter of a server that answers each wave of requests together, after two seconds.
func waves(sizes ...int) *Meter {
	var m Meter
	for wave, size := range sizes {
		for range size {
			m.Answer(start.Add(time.Duration(wave)*2*time.Second), 2*time.Second, record.Usage{OutputTokens: 50})
		}
	}
	return &m
}

func TestPeak(t *testing.T) {
	tests := []struct {
		name  string
		sizes []int
		want  float64
	}{
		{"nothing", nil, 0},
		{"one wave is not an endless pace", []int{200}, 6000},
		{"steady", repeated(8, 25), 240},
		{"a ramp and stragglers are left out", append(append(repeated(1, 20), repeated(8, 22)...), repeated(1, 10)...), 240},
		{"a long run", repeated(40, 2000), 1200},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m := waves(tt.sizes...)
			if got := m.PeakPerMinute(); math.Abs(got-tt.want) > 0.03*tt.want || len(m.marks) > mostMarks {
				t.Errorf("peak = %v from %d marks, want %v", got, len(m.marks), tt.want)
			}
		})
	}
}

func TestHeadStart(t *testing.T) {
	if got := waves(append([]int{30}, repeated(2, 50)...)...).HeadStart(60); math.Abs(got-30) > 1e-9 {
		t.Errorf("thirty at once and then one a second got %vs ahead, want 30", got)
	}
	if got := waves(repeated(1, 50)...).HeadStart(60); got != 0 {
		t.Errorf("a run below the rate got %vs ahead", got)
	}
}

func BenchmarkMeterAnswer(b *testing.B) {
	var m Meter
	for b.Loop() {
		m.Answer(start, time.Second, record.Usage{InputTokens: 100, OutputTokens: 50})
	}
}

func repeated(size, times int) []int { return slices.Repeat([]int{size}, times) }

func TestOverlapped(t *testing.T) {
	if waves(200).Overlapped() || waves(2, 2, 2).Overlapped() {
		t.Error("a single wave, or a handful of answers, counts as overlap")
	}
	if !waves(repeated(8, 25)...).Overlapped() || !waves(repeated(8, 5000)...).Overlapped() {
		t.Error("many waves do not count as overlap")
	}
}
