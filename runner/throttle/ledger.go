package throttle

import "sort"

const (
	minute = 60.0
	// guard is the seconds by which a request may reach the provider later than another sent at the same time.
	guard = 0.25

	// Past exactEntries, entries within mergeSeconds become one, so that the ledger's size has a bound.
	exactEntries = 8192
	mergeSeconds = 0.01
)

// An entry is what happened at one time, in seconds on the throttle's own scale.
type entry struct {
	at float64
	tally
}

// A ledger is the recent history of sends and replies. Entries are numbered from the start of the job.
type ledger struct {
	entries []entry
	first   int // the number of entries[0]

	total      tally
	lastMinute tally // the entries from minuteFrom on
	minuteFrom int
}

func (l *ledger) end() int                { return l.first + len(l.entries) }
func (l *ledger) entry(number int) *entry { return &l.entries[number-l.first] }

// record adds to the history and returns the entry's number.
func (l *ledger) record(now float64, t *tally) int {
	if n := len(l.entries); n < exactEntries || now-l.entries[n-1].at > mergeSeconds {
		l.entries = append(l.entries, entry{at: now})
	}
	l.amend(l.end()-1, t)
	return l.end() - 1
}

// amend corrects an entry by what its reply has shown.
func (l *ledger) amend(number int, change *tally) {
	l.total.add(change, 1)
	if number >= l.minuteFrom {
		l.lastMinute.add(change, 1)
	}
	if number >= l.first {
		l.entry(number).add(change, 1)
	}
}

// advance rolls the minute on, and forgets entries that are older than it by keep seconds.
func (l *ledger) advance(now, keep float64) {
	for ; l.minuteFrom < l.end() && l.entry(l.minuteFrom).at+minute+guard <= now; l.minuteFrom++ {
		l.lastMinute.add(&l.entry(l.minuteFrom).tally, -1)
	}
	for l.first < l.minuteFrom && l.entries[0].at+minute+keep < now {
		l.entries = l.entries[1:]
		l.first++
	}
}

// after returns the number of the first entry later than a time.
func (l *ledger) after(at float64) int {
	return l.first + sort.Search(len(l.entries), func(i int) bool { return l.entries[i].at > at })
}

// since returns the sum of the entries after a time within the last minute.
func (l *ledger) since(at float64) tally {
	sum := l.lastMinute
	for number := l.minuteFrom; number < l.end() && l.entry(number).at <= at; number++ {
		sum.add(&l.entry(number).tally, -1)
	}
	return sum
}

// expiry returns the time at which the entries from a number on, each lasting
// for period, have given back an amount. It is that of the last if they hold less.
func (l *ledger) expiry(from int, period, amount float64, measure func(*tally) float64) (at float64) {
	for number := max(from, l.first); number < l.end() && amount > 0; number++ {
		e := l.entry(number)
		if part := measure(&e.tally); part > 0 {
			at, amount = e.at+period+guard, amount-part
		}
	}
	return at
}

// An account is a ledger, with the measure of its entries that counts.
type account struct {
	*ledger
	measure func(*tally) float64
}

// roomAt returns the soonest time at which an amount may fit under a ceiling on the rolling minute of some
// accounts together, or 0 if it fits now. One that is larger than the ceiling fits once the minute is empty.
func roomAt(ceiling, amount float64, accounts ...account) (at float64) {
	excess := min(amount, ceiling) - ceiling*(1+1e-9)
	for _, a := range accounts {
		excess += a.measure(&a.lastMinute)
	}
	// By the time that they have given it all back, one of them has given its part.
	for _, a := range accounts {
		at = lower(at, a.expiry(a.minuteFrom, minute, excess/float64(len(accounts)), a.measure))
	}
	return at
}
