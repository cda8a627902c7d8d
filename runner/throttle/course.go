package throttle

import (
	"math"

	"github.com/batchllm/batchllm/planner"
)

const (
	// replanSeconds is the longest that a course is kept.
	replanSeconds = 0.1
	// The opening burst is spread over a share of the time left. In a bucket that costs
	// nothing, but a window must be filled promptly in case it is the job's last.
	bucketSpread = 0.2
	windowSpread = 0.005
	// A limit that is not yet known to be lower is worth trying at leastTopPace requests a second.
	leastTopPace = 25
)

// A course is the plan in force. It is worked out again when there is news, not for each request.
type course struct {
	reported, learned, limits planner.Limits
	// flags are the user's figures that are in force, and ceilings those or the user's share of a limit.
	flags, ceilings planner.Limits
	load            planner.Load
	plan            planner.Plan
	// burst is the requests that the binding limit holds at once, and windowed says that some limit is not a bucket.
	burst    float64
	windowed bool
	// stated says that headers or flags give a limit.
	stated bool
	at     float64
	stale  bool
}

// replan brings the course up to date.
func (t *Throttle) replan() {
	c := course{at: t.now, burst: math.Inf(1), load: t.load()}
	for _, g := range t.gauges {
		if limit := g.perMinute(); limit > 0 {
			c.reported.Set(g.dimension, lower(c.reported.Of(g.dimension), limit))
			c.stated, c.windowed = true, c.windowed || g.shape != bucket || !g.resets
			c.burst = min(c.burst, g.capacity()/max(c.load.Of(g.dimension), 1e-9))
		}
	}
	c.learned = c.reported
	c.learned.RPM = lower(c.learned.RPM, t.unseen.perMinute(&t.scene))
	for _, dimension := range planner.Dimensions {
		flag := t.config.Ceilings.Of(dimension)
		c.limits.Set(dimension, t.config.Share*lower(flag, c.learned.Of(dimension)))
		if theirs := c.reported.Of(dimension); theirs > 0 && theirs <= flag {
			flag = 0
		}
		if c.flags.Set(dimension, t.config.Share*flag); t.config.Share < 1 {
			flag = t.config.Share * lower(flag, c.learned.Of(dimension))
		}
		if c.ceilings.Set(dimension, flag); flag > 0 {
			c.stated, c.windowed = true, true
			c.burst = min(c.burst, flag/max(c.load.Of(dimension), 1e-9))
		}
	}
	c.plan = planner.Sustain(c.limits, c.load)
	t.course = c
}

// lower returns the lower of two limits, where 0 is none.
func lower(a, b float64) float64 {
	if a == 0 || b > 0 && b < a {
		return b
	}
	return a
}

// load returns the mean request as it is charged.
func (t *Throttle) load() planner.Load {
	typical := t.profile.typical()
	charged := func(dimension planner.Dimension) float64 {
		if g := t.gaugeOn(dimension); g != nil {
			return g.charge(&typical, &t.profile)
		}
		return t.profile.spent(dimension, &typical)
	}
	return planner.Load{
		Tokens: charged(planner.Tokens), InputTokens: charged(planner.InputTokens), OutputTokens: charged(planner.OutputTokens),
		Latency: duration(t.profile.latency.mean),
	}
}

// statedPace returns the requests a minute that headers and flags allow, or 0.
func (t *Throttle) statedPace() float64 {
	c := &t.course
	return lower(planner.Sustain(c.reported, c.load).RequestsPerMinute, planner.Sustain(t.config.Ceilings, c.load).RequestsPerMinute)
}

// burstPace returns the requests a second at which to spend what the limits hold.
func (t *Throttle) burstPace() float64 {
	c := &t.course
	steady := c.plan.RequestsPerMinute / minute
	if !c.stated || steady == 0 {
		return math.Inf(1)
	}
	spread := bucketSpread
	if c.windowed {
		spread = windowSpread
	}
	return 2*steady + c.burst/max(0.25, spread*(t.backlog-c.burst)/steady)
}

// topPace returns the most requests a second.
func (t *Throttle) topPace() float64 {
	top := max(leastTopPace, t.burstPace())
	if t.unseen.windowed {
		return min(top, t.unseen.window.topPace(t.pause.grace()))
	}
	return top
}
