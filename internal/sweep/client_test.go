package sweep

import (
	"cmp"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/simulator/quota"
	"github.com/batchllm/batchllm/runner/throttle"
)

const (
	packInputs, packTokens = 2048, 250_000
	retryDelay             = 500 * time.Millisecond
	restartTime            = 50 * time.Millisecond
	timerLateness          = 200 * time.Microsecond
)

// A client stands in for the runner in a rehearsal.
type client struct {
	*rehearsal
	throttle *throttle.Throttle
	rows     []row
	again    [][]row
	backlog  throttle.Backlog
	out      []*attempt
	alarm    time.Duration
	finished time.Duration
}

// An attempt is one request.
type attempt struct {
	row
	rows   []row
	client *client
	permit *throttle.Permit
	sent   time.Duration
	place  int // in the client's list, or -1 once it has hung up

	// What the provider will say.
	admittedAt, wait time.Duration
	statuses         []quota.Status
}

func (c *client) start() {
	c.throttle = throttle.New(throttle.Config{Ceilings: c.ceilings, Share: c.share, SelfHosted: c.selfHosted, Timeout: c.timeout})
	c.pump()
}

func (c *client) kill() {
	for len(c.out) > 0 {
		a := c.out[0]
		c.hangUp(a)
		c.requeue(a.rows)
	}
	c.throttle = nil
	c.after(restartTime, c.start)
}

// pump sends all that the throttle allows.
func (c *client) pump() {
	for c.throttle != nil && c.backlog.Requests > 0 {
		a := c.next()
		demand := throttle.Demand{InputTokens: a.estimate, MaxTokens: a.MaxTokens, Embed: c.embed}
		permit, wait := c.throttle.Admit(epoch.Add(c.now), demand, c.backlog)
		if permit == nil {
			c.wake(wait.For)
			return
		}
		if len(c.again) > 0 {
			c.again = c.again[1:]
		} else {
			c.rows = c.rows[len(a.rows):]
		}
		c.backlog.Requests -= len(a.rows)
		c.backlog.InputTokens -= a.estimate
		a.permit, a.sent, a.place, c.out = permit, c.now, len(c.out), append(c.out, a)
		c.peak = max(c.peak, len(c.out))
		c.after(time.Duration(float64(c.trip)*c.dice.between(0.8, 1.2)), func() { c.receive(a) })
		c.after(cmp.Or(c.timeout, 10*time.Minute), func() { c.settle(a, throttle.Outcome{Ending: throttle.TimedOut}) })
	}
}

func (c *client) wake(wait time.Duration) {
	at := c.now + wait + timerLateness
	if wait == 0 || c.alarm > c.now && c.alarm <= at {
		return
	}
	c.alarm = at
	c.after(at-c.now, func() {
		if c.alarm == at {
			c.pump()
		}
	})
}

func (c *client) next() *attempt {
	var rows []row
	switch {
	case len(c.again) > 0:
		rows = c.again[0]
	case c.embed:
		room, n := min(cmp.Or(c.throttle.PackTokens(epoch.Add(c.now), c.backlog), packTokens), packTokens), 1
		for room -= c.rows[0].estimate; n < min(len(c.rows), packInputs) && c.rows[n].estimate <= room; n++ {
			room -= c.rows[n].estimate
		}
		rows = c.rows[:n]
	default:
		rows = c.rows[:1]
	}
	a := &attempt{row: rows[0], rows: rows, client: c}
	for _, more := range rows[1:] {
		a.estimate += more.estimate
		a.InputTokens += more.InputTokens
		a.Latency = c.workTime(a.Request)
	}
	return a
}

func (c *client) hangUp(a *attempt) {
	last := c.out[len(c.out)-1]
	c.out[a.place], last.place = last, a.place
	c.out, a.place = c.out[:len(c.out)-1], -1
}

func (c *client) requeue(rows []row) {
	c.again = slices.Insert(c.again, 0, rows)
	c.backlog.Requests += len(rows)
	for _, r := range rows {
		c.backlog.InputTokens += r.estimate
	}
}

func (c *client) settle(a *attempt, outcome throttle.Outcome) {
	if a.place < 0 {
		return
	}
	c.hangUp(a)
	c.throttle.Settle(epoch.Add(c.now), a.permit, outcome)
	switch half := len(a.rows) / 2; outcome.Ending {
	case throttle.Answered:
		c.finished = c.now
	case throttle.Throttled:
		c.requeue(a.rows)
	case throttle.Failed: // a pack with a bad row, or too large for the quota
		if half > 0 {
			c.requeue(a.rows[half:])
			c.requeue(a.rows[:half])
		}
	case throttle.TimedOut:
		c.timedOut++
		fallthrough
	default:
		c.after(retryDelay, func() {
			c.requeue(a.rows)
			c.pump()
		})
	}
	c.pump()
}
