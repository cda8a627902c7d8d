package sweep

import (
	"cmp"
	"container/heap"
	"math"
	"math/rand/v2"
	"time"

	"github.com/batchllm/batchllm/internal/simulator/quota"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A rehearsal plays throttles against a provider as a series of events, with no HTTP and no goroutines.
type rehearsal struct {
	*scenario
	result
	now    time.Duration
	agenda agenda
	events int
	dice   dice

	account *quota.Account
	busy    int
	waiting []*attempt
	dozing  bool

	clients []*client
	// admitted holds the time of each request that the quota let in, and peak the most in flight for one client.
	admitted []time.Duration
	peak     int
}

func newRehearsal(s *scenario) *rehearsal {
	r := &rehearsal{scenario: s, account: quota.New(s.quota), dice: dice{rand.New(rand.NewPCG(s.seed, 2))}}
	rows, count := s.workload(), max(1, s.clients)
	for i := range count {
		c := &client{rehearsal: r, rows: rows[i*len(rows)/count : (i+1)*len(rows)/count]}
		for _, row := range c.rows {
			c.backlog.Requests++
			c.backlog.InputTokens += row.estimate
		}
		r.clients = append(r.clients, c)
		r.after(time.Duration(i)*30*time.Millisecond, c.start)
		for _, at := range s.kills {
			r.after(at, c.kill)
		}
	}
	for _, at := range s.dozes {
		r.after(at, func() { r.dozing = true })
	}
	return r
}

// run returns a result that took for ever if a row was never answered.
func (r *rehearsal) run() result {
	r.play()
	r.result.ideal = r.scenario.ideal()
	return r.result
}

func (r *rehearsal) play() {
	for len(r.agenda) > 0 && r.now < 10*longestJob {
		next := heap.Pop(&r.agenda).(event)
		r.now = next.at
		next.do()
	}
	for _, c := range r.clients {
		if r.took = max(r.took, c.finished); c.backlog.Requests > 0 || len(c.out) > 0 {
			r.took = math.MaxInt64
		}
	}
}

func (r *rehearsal) after(wait time.Duration, do func()) {
	r.events++
	heap.Push(&r.agenda, event{r.now + wait, r.events, do})
}

type event struct {
	at     time.Duration
	number int
	do     func()
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(event)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), a[i].number-a[j].number) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
