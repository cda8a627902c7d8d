package throttle

import (
	"math"
	"time"

	"github.com/batchllm/batchllm/planner"
)

const (
	// profileMemory is roughly the number of recent requests that the means describe.
	profileMemory = 500
	// Until an answer shows better, output is taken to be its cap, but at most guessedOutput.
	guessedOutput = 600
	// A latency counts for at most outlier times the mean, so that one stuck request skews nothing.
	outlier = 6
)

// An average is the mean of its samples at first, and then of the most recent ones.
type average struct{ mean, count float64 }

func (a *average) add(sample, memory float64) {
	a.count = min(a.count+1, memory)
	a.mean += (sample - a.mean) / a.count
}

// A profile describes the job's requests, as they were sent and as they were answered.
type profile struct {
	embed                 bool
	estimate, cap, larger average

	answers                  float64
	latency, latencySquared  average
	reportedIn, estimatedIn  average
	output, outputSquared    average
	outputTimesLatency       average
	inFlight, sumOfSendTimes float64
	busySince                float64 // when there was last nothing in flight
}

// expect describes the job by its first request, until that is sent.
func (p *profile) expect(t *tally, embed bool) {
	p.embed, p.estimate.mean, p.cap.mean, p.larger.mean = embed, t.estimate, t.cap, t.larger
}

func (p *profile) send(now float64, t *tally) {
	p.estimate.add(t.estimate, profileMemory)
	p.cap.add(t.cap, profileMemory)
	p.larger.add(t.larger, profileMemory)
	if p.inFlight++; p.inFlight == 1 {
		p.busySince = now
	}
	p.sumOfSendTimes += now
}

func (p *profile) land(sent float64) {
	p.inFlight--
	p.sumOfSendTimes -= sent
}

// answer takes the latency of an answered request, and its usage if input is not 0.
func (p *profile) answer(latency, estimate, input, output float64) {
	if p.answers++; p.answers > 1 {
		latency = min(latency, outlier*max(p.latency.mean, 1))
	}
	p.latency.add(latency, profileMemory)
	p.latencySquared.add(latency*latency, profileMemory)
	if input+output > 0 {
		p.reportedIn.add(input, profileMemory/10)
		p.estimatedIn.add(estimate, profileMemory/10)
		p.output.add(output, profileMemory)
		p.outputSquared.add(output*output, profileMemory)
		p.outputTimesLatency.add(output*latency, profileMemory)
	}
}

// tokenizer returns the provider's input tokens for each estimated one.
func (p *profile) tokenizer() float64 {
	if p.estimatedIn.mean <= 0 {
		return 1
	}
	return p.reportedIn.mean / p.estimatedIn.mean
}

// immaturity goes from 1 to 0 as answers come in. Short answers come first, so early means are too low.
func (p *profile) immaturity() float64 {
	share := p.inFlight / (p.inFlight + p.answers + 1)
	return share * share
}

func (p *profile) meanAge(now float64) float64 {
	if p.inFlight == 0 {
		return 0
	}
	return max(0, now-p.sumOfSendTimes/p.inFlight)
}

// expectedLatency allows for the slow requests that have yet to answer.
func (p *profile) expectedLatency() float64 { return p.latency.mean * (1 + 2*p.immaturity()) }

// expectedOutput returns the output to expect of a new request.
func (p *profile) expectedOutput() float64 {
	switch {
	case p.embed:
		return 0
	case p.output.count == 0:
		return p.capped(guessedOutput)
	}
	return p.capped(p.output.mean * (1 + 1.5*p.immaturity()))
}

func (p *profile) capped(output float64) float64 {
	if p.cap.mean > 0 {
		return min(output, max(p.cap.mean, p.output.mean))
	}
	return output
}

// writing returns the output that the requests in flight are expected to bring, and its standard deviation.
// Long answers stay in flight longer, so the older the requests, the more each is expected to bring.
func (p *profile) writing(now float64) (tokens, deviation float64) {
	each := p.expectedOutput()
	if p.output.count < 2 || p.latencySquared.mean == 0 {
		return p.inFlight * each, math.Sqrt(p.inFlight) * each / 2
	}
	steadyAge := p.latencySquared.mean / (2 * p.latency.mean)
	steadyExtra := max(0, p.outputTimesLatency.mean/p.latency.mean-p.output.mean)
	each = p.capped(each + steadyExtra*min(3, p.meanAge(now)/steadyAge))
	variance := max(0, p.outputSquared.mean-p.output.mean*p.output.mean)
	return p.inFlight * each, math.Sqrt(p.inFlight * (1 + p.inFlight/p.output.count) * variance)
}

// typical returns the mean request, as a tally that is already answered.
func (p *profile) typical() tally {
	output := p.output.mean
	if p.output.count == 0 {
		output = p.expectedOutput()
	}
	return tally{
		sent: 1, requests: 1, estimate: p.estimate.mean, cap: p.cap.mean, larger: p.larger.mean,
		unreportedIn: p.estimate.mean, output: output, delivered: output,
	}
}

// spent returns the tokens that a tally's requests really use, their output included, as far as can be told.
func (p *profile) spent(dimension planner.Dimension, t *tally) float64 {
	whole := *t
	whole.delivered = t.output + t.unreported*p.expectedOutput()
	return chargeActual.charge(dimension, &whole, p.tokenizer())
}

// duration rounds up, so that a wait never ends early, and keeps an absurd figure from overflowing.
func duration(seconds float64) time.Duration {
	const year = 365 * 24 * 60 * minute
	return time.Duration(math.Ceil(min(seconds, year) * float64(time.Second)))
}

func clamp(value, least, most float64) float64 { return max(least, min(value, most)) }
