// Package progress words a job's events, its ending and its status, for a
// terminal, a log or a program. All foreign text is escaped on its way out.
package progress

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/runner"
)

const (
	frameInterval = 125 * time.Millisecond
	// maxBacklog bounds the events that wait for a stuck terminal.
	maxBacklog = 10_000
	// maxHold is how long a notice waits for the opening lines, which should come first.
	maxHold = 5 * time.Second
)

// Options say how much a Display tells, and in what form.
type Options struct {
	Quiet, Verbose, JSON bool
	// Columns returns the width of the terminal. Where it is nil, plain lines stand in for the bar.
	Columns func() int
	// Limits are the job's, and Source names the flag or variable that set a flag such as "rpm".
	Limits runner.Limits
	Source func(flag string) string
}

// A format is one way of writing what a Display has to tell.
type format interface {
	opening(runner.Opening)
	notice(runner.Notice)
	// frame is called several times a second. Its Progress is nil until there is one.
	frame(now time.Time, latest *runner.Progress)
	ending(Ending)
}

// A Display writes a job's events from a goroutine of its own, so that a stuck
// terminal or pipe never holds the job up. Finish must be called, once.
type Display struct {
	options    Options
	format     format
	stop, done chan struct{}

	mu      sync.Mutex
	opening *runner.Opening
	opened  bool
	notices []runner.Notice
	// oldest is when the first of the notices came.
	oldest  time.Time
	dropped int
	latest  *runner.Progress
}

// Start returns a Display that writes to w.
func Start(w io.Writer, options Options) *Display {
	d := &Display{options: options, format: newFormat(w, options), stop: make(chan struct{}), done: make(chan struct{})}
	go d.draw()
	return d
}

// Tell writes the ending of a command that had no events.
func Tell(w io.Writer, options Options, ending Ending) { Start(w, options).Finish(ending) }

func newFormat(w io.Writer, options Options) format {
	if options.JSON {
		return &jsonFormat{w: w, schedule: newSchedule(time.Now())}
	}
	return newTextFormat(w, options)
}

// Observe takes an event and returns at once. It may be called from any goroutine.
func (d *Display) Observe(event runner.Event) {
	if d.options.Quiet {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch event := event.(type) {
	case runner.Opening:
		d.opening, d.opened = &event, true
	case runner.Progress:
		d.latest = &event
	case runner.Notice:
		d.queue(event)
	}
}

func (d *Display) queue(notice runner.Notice) {
	switch {
	case notice.Level == runner.Debug && !d.options.Verbose:
	case len(d.notices) >= maxBacklog:
		d.dropped++
	default:
		if len(d.notices) == 0 {
			d.oldest = time.Now()
		}
		d.notices = append(d.notices, notice)
	}
}

// Finish writes what is still waiting, and then the ending.
func (d *Display) Finish(ending Ending) {
	close(d.stop)
	<-d.done
	d.flush(true)
	if !d.options.Quiet || ending.ExitCode != 0 {
		d.format.ending(ending)
	}
}

func (d *Display) draw() {
	defer close(d.done)
	if d.options.Quiet {
		return
	}
	ticker := time.NewTicker(frameInterval)
	defer ticker.Stop()
	for {
		select {
		case <-d.stop:
			return
		case now := <-ticker.C:
			d.format.frame(now, d.flush(false))
		}
	}
}

// flush writes the events that are due, and returns the newest Progress.
func (d *Display) flush(last bool) *runner.Progress {
	d.mu.Lock()
	opening, latest := d.opening, d.latest
	var notices []runner.Notice
	if last || d.opened || time.Since(d.oldest) >= maxHold {
		notices = d.notices
		if d.dropped > 0 {
			notices = append(notices, droppedNotice(d.dropped))
		}
		d.notices, d.dropped = nil, 0
	}
	d.opening = nil
	d.mu.Unlock()

	if opening != nil {
		d.format.opening(*opening)
	}
	for _, notice := range notices {
		d.format.notice(notice)
	}
	return latest
}

func droppedNotice(count int) runner.Notice {
	return runner.Notice{
		At: time.Now(), Level: runner.Warning, Topic: "log",
		Message: fmt.Sprintf("Standard error was not read in time, so %s went untold.", human.Plural(count, "message")),
	}
}

// A schedule spaces the progress lines of a log: close at first, and minutes apart overnight.
type schedule struct{ start, next time.Time }

const (
	shortestGap = 5 * time.Second
	longestGap  = 5 * time.Minute
)

func newSchedule(start time.Time) schedule { return schedule{start, start.Add(shortestGap)} }

func (s *schedule) due(now time.Time) bool {
	if now.Before(s.next) {
		return false
	}
	s.next = now.Add(min(max(now.Sub(s.start)/4, shortestGap), longestGap))
	return true
}
