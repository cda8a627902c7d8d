package runner

import (
	"slices"

	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/internal/spool"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
)

// The marks on a slot of the index.
const (
	markDone       uint32 = 1 << iota // its line can be written
	markClaimed                       // an item of this run uses it
	markBilled                        // its stored answer was paid for
	markBorrowed                      // that answer is another endpoint's
	markFailed                        // an earlier run's attempts at it failed
	markCorrection                    // its stored answer broke the schema, and one more try is due
	markAlone                         // it was in a pack that a batch refused
	markBatched                       // it is in an open batch
)

// Above the marks, a slot holds the number of its group, and then its attempts in batches.
const (
	groupShift, triesShift = 8, 16
	claimBits              = markClaimed | (maxGroups-1)<<groupShift
)

// provenSettings bounds the memory spent on knowing which settings have worked before.
const provenSettings = 4096

// answers decides which stored answers count for this run, and knows where each item's answer is.
type answers struct {
	index journal.Index
	// kept holds good answers under keys that leave out the overlooked settings.
	kept       journal.Index
	overlooked []record.Setting
	// ordered finds the items of open batches by those same keys, and standIns the slots that wait for their answers.
	ordered  map[record.Key]record.Key
	standIns map[record.Key]*journal.Slot
	// repeats counts the later occurrences of each request that has any.
	repeats map[record.Key]int
	// proven holds the settings that have had a good answer.
	proven map[[len(identity.Facets)]uint32]bool
}

// A recollection is the rule by which stored answers are judged.
type recollection struct {
	*answers
	origins map[journal.Origin]*endpoint
	// anyEndpoint accepts the good answers of other real endpoints.
	anyEndpoint bool
	demo        journal.Origin
	redo        Redo
	redoBefore  int64
	// Failures in batches stand from this offset on: the runs of one unfinished batch job are as one run.
	batchesSince int64
}

// recall indexes the stored answers that count for the job as it is now.
func (r *run) recall() error {
	keep := r.job.Rerun.KeepAnswers
	r.answers = &answers{
		overlooked: slices.DeleteFunc(slices.Clone(keep), func(s record.Setting) bool { return s == record.SettingEndpoint }),
		repeats:    map[record.Key]int{}, proven: map[[len(identity.Facets)]uint32]bool{},
	}
	if err := r.answers.recallOrders(r.state); err != nil || r.state.history.Answers == 0 {
		return because(ErrStorage, err)
	}
	rule := recollection{
		answers: r.answers, origins: r.origins(), demo: journal.OriginOf(demoProvider),
		anyEndpoint: slices.Contains(keep, record.SettingEndpoint) && r.endpoints[0].address != demoProvider,
		redo:        r.job.Rerun.Redo, redoBefore: r.redoBefore(), batchesSince: r.state.Size(),
	}
	for _, past := range slices.Backward(r.state.history.Runs) {
		if past.Finished() || !r.job.BatchAPI {
			break
		}
		rule.batchesSince = past.Offset
	}
	return because(ErrStorage, r.state.Entries(rule.consider))
}

// recallOrders lets the answers that open batches will bring be kept, as if they were stored already.
func (a *answers) recallOrders(s *state) error {
	a.ordered, a.standIns = map[record.Key]record.Key{}, map[record.Key]*journal.Slot{}
	if len(a.overlooked) == 0 {
		return nil
	}
	return s.eachOrdered(func(it *journal.Item) { a.ordered[it.Fingerprint.Overlooking(a.overlooked, it.Copy)] = it.Key })
}

// awaiting returns the slot that a good answer to an item of a batch would settle, or nil.
func (a *answers) awaiting(key record.Key) *journal.Slot {
	own := a.index.Find(key)
	if standIn := a.standIns[key]; standIn != nil && (own == nil || !has(own, markClaimed)) {
		return standIn
	}
	return own
}

// origins maps the job's endpoints to themselves, and to nil those that have shared a pool with one.
func (r *run) origins() map[journal.Origin]*endpoint {
	origins := map[journal.Origin]*endpoint{}
	for _, past := range r.state.history.Runs {
		if slices.ContainsFunc(r.endpoints, func(e *endpoint) bool { return slices.Contains(past.Endpoints, e.address) }) {
			for _, address := range past.Endpoints {
				origins[journal.OriginOf(address)] = nil
			}
		}
	}
	for _, endpoint := range r.endpoints {
		origins[endpoint.origin] = endpoint
	}
	return origins
}

// redoBefore returns the offset before which answers are bought again. An interrupted redo keeps its own.
func (r *run) redoBefore() int64 {
	if r.job.Rerun.Redo == "" {
		return 0
	}
	for _, past := range slices.Backward(r.state.history.Runs) {
		if past.Finished() {
			break
		}
		if past.Redo == string(r.job.Rerun.Redo) {
			return past.RedoBefore
		}
	}
	return r.state.Size()
}

func (c *recollection) stale(entry *journal.Entry) bool {
	return entry.Place.Offset < c.redoBefore && (c.redo == RedoAll ||
		c.redo == RedoTruncated && entry.Status == record.Truncated ||
		c.redo == RedoFailed && entry.Status == record.Error)
}

func (c *recollection) consider(entry *journal.Entry) {
	endpoint, own := c.origins[entry.Origin]
	good, stale := entry.Status == record.OK, c.stale(entry)
	if endpoint != nil && entry.Billed {
		endpoint.hasAnswered = true
	}
	if !own && (!good || stale || !c.anyEndpoint || entry.Origin == c.demo) {
		return
	}
	if own && entry.Status != record.Error && len(c.proven) < provenSettings {
		c.proven[entry.Fingerprint.Settings] = true
	}
	if good && !stale && len(c.overlooked) > 0 {
		kept, _ := c.kept.Add(entry.Fingerprint.Overlooking(c.overlooked, entry.Copy))
		kept.Move(entry.Place)
	}

	slot, _ := c.index.Add(entry.Key)
	switch held := slot.Marks.Load() & (markBilled | markBorrowed); {
	case !own:
		if held != markBilled {
			place(slot, entry.Place, markDone|markBilled|markBorrowed)
		}
	case entry.Billed && stale:
		place(slot, journal.Place{}, 0)
	case entry.Billed:
		place(slot, entry.Place, marksOf(entry.Billed, entry.Interim, 0))
	case held != 0:
		// A failure to buy an answer again does not take away the one that was paid for.
	case entry.Route == record.Batch && entry.Place.Offset >= c.batchesSince && !stale:
		place(slot, entry.Place, marksOf(entry.Billed, entry.Interim, entry.Attempts))
	default:
		place(slot, journal.Place{}, markFailed)
	}
}

func marksOf(billed, interim bool, tries int) uint32 {
	switch {
	case billed && interim:
		return markBilled | markCorrection
	case billed:
		return markBilled | markDone
	case interim:
		return markAlone | uint32(tries)<<triesShift
	default:
		return markDone
	}
}

// place points a slot at an answer. Storing the marks is what shows it to the sink.
func place(slot *journal.Slot, at journal.Place, marks uint32) {
	slot.Move(at)
	slot.Marks.Store(marks | slot.Marks.Load()&(claimBits|markBatched))
}

func has(slot *journal.Slot, marks uint32) bool { return slot.Marks.Load()&marks != 0 }

// occurrence counts a request in, and returns how many equal ones came before it.
func (a *answers) occurrence(key record.Key) int {
	if slot := a.index.Find(key); slot == nil || !has(slot, markClaimed) {
		return 0
	}
	a.repeats[key]++
	return a.repeats[key]
}

// copyNumber gives each pair its own number, so that more samples or more repeats move no answer.
func copyNumber(occurrence, sample int) int {
	return (occurrence+sample)*(occurrence+sample+1)/2 + sample
}

// claim gives an item of this run its slot.
func (a *answers) claim(g *group, key record.Key, fingerprint identity.Fingerprint, copy int) (spool.Item, *journal.Slot) {
	slot, number := a.index.Add(identity.Copy(key, copy))
	item := spool.Item{Slot: number, Copy: copy, Repeat: slot.Marks.Or(markClaimed|uint32(g.number)<<groupShift)&markClaimed != 0}
	if !item.Repeat && !has(slot, markDone) && len(a.overlooked) > 0 {
		alike := fingerprint.Overlooking(a.overlooked, copy)
		if kept := a.kept.Find(alike); kept != nil {
			place(slot, kept.Place(), markDone|markBilled)
		} else if ordered, found := a.ordered[alike]; found {
			a.standIns[ordered] = slot
		}
	}
	return item, slot
}

// seal frees what only the check needs.
func (a *answers) seal() { a.kept, a.ordered, a.repeats, a.proven = journal.Index{}, nil, nil, nil }
