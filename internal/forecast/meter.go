package forecast

import (
	"time"

	"github.com/batchllm/batchllm/io/record"
)

// A Meter follows one lane's answers, for what totals cannot tell: how much of a
// limit could be spent at once, and how fast the server went when it was full.
// The zero value is ready, and its memory is bounded.
type Meter struct {
	firstSent, lastSent time.Time
	quickest            time.Duration
	answers             int
	work                float64
	// marks holds every answer until there are mostMarks, then every second, every fourth and so on.
	marks    []mark
	thinning uint
}

// A mark is the work that was done by some seconds after the first request.
type mark struct{ seconds, work float64 }

const mostMarks = 256

// Answer notes a request that has just been answered.
func (m *Meter) Answer(sent time.Time, latency time.Duration, usage record.Usage) {
	if m.answers == 0 {
		m.firstSent, m.quickest = sent, latency
	}
	if sent.After(m.lastSent) {
		m.lastSent = sent
	}
	m.quickest = min(m.quickest, latency)
	// Weighing by tokens keeps a run of short answers from passing for speed.
	const perRequest, perInputToken = 10, 0.02
	m.work += perRequest + perInputToken*float64(usage.InputTokens) + float64(usage.OutputTokens)
	if m.answers++; m.answers%(1<<m.thinning) != 0 {
		return
	}
	m.marks = append(m.marks, mark{sent.Add(latency).Sub(m.firstSent).Seconds(), m.work})
	if len(m.marks) == mostMarks {
		for i := range mostMarks / 2 {
			m.marks[i] = m.marks[2*i+1]
		}
		m.marks = m.marks[:mostMarks/2]
		m.thinning++
	}
}

// HeadStart returns how far the sending got ahead of a steady rate, in seconds.
func (m *Meter) HeadStart(requestsPerMinute float64) float64 {
	return max(0, float64(m.answers)/requestsPerMinute*60-m.lastSent.Sub(m.firstSent).Seconds())
}

// Overlapped reports whether requests were still being sent once a fair number had been answered.
// Only then can the headers have shown what an answer takes from a limit.
func (m *Meter) Overlapped() bool {
	const fairNumber = 20
	at := fairNumber >> m.thinning
	return at < len(m.marks) && m.marks[at].seconds < m.lastSent.Sub(m.firstSent).Seconds()
}

// PeakPerMinute returns the answers a minute in the best half of the run,
// which leaves out the ramp at its start and the stragglers at its end.
func (m *Meter) PeakPerMinute() float64 {
	if len(m.marks) == 0 {
		return 0
	}
	peak, half := 0.0, len(m.marks)/2
	if last := m.marks[len(m.marks)-1]; last.seconds > 0 {
		peak = last.work / last.seconds
	}
	for from := 0; half >= 8 && from <= half; from += half / 4 {
		// Answers come in waves, and a stretch within one wave says nothing of the pace.
		if stretch := m.marks[from : from+half]; stretch[half-1].seconds-stretch[0].seconds > 2*m.quickest.Seconds() {
			peak = max(peak, slope(stretch))
		}
	}
	return 60 * peak * float64(m.answers) / m.work
}

// slope returns the work a second, by least squares.
func slope(marks []mark) float64 {
	var mean mark
	for _, m := range marks {
		mean.seconds += m.seconds / float64(len(marks))
		mean.work += m.work / float64(len(marks))
	}
	covariance, variance := 0.0, 0.0
	for _, m := range marks {
		covariance += (m.seconds - mean.seconds) * (m.work - mean.work)
		variance += (m.seconds - mean.seconds) * (m.seconds - mean.seconds)
	}
	return covariance / variance
}
