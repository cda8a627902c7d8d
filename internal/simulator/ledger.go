package simulator

import (
	"maps"
	"sync"
)

// A Ledger is what a server has seen.
type Ledger struct {
	// Requests counts every HTTP request, and Calls breaks them down.
	Requests int
	Calls    map[Call]int
	// Throttled counts the 429s, and Overflowed the 503s from a full queue.
	Throttled, Overflowed int
	// Faults counts the requests that met a random or scripted fault.
	Faults       int
	DuringOutage int
	// Abandoned counts the requests on which the client hung up.
	Abandoned int
	// PeakInFlight is the most requests that were at work or in the queue at once.
	PeakInFlight int
	// LargestPack is the most texts that were embedded in one request.
	LargestPack int

	// Billed says how often each text was billed: a request's Prompt, or each of its Inputs.
	Billed map[string]Bills
	// Live and Batch are the tokens billed by each route.
	Live, Batch Usage

	BatchesCreated, BatchesOpen int
	// FilesLeft counts the uploads that have not been deleted.
	FilesLeft int
}

// Bills count the times that one text was billed.
type Bills struct {
	Live, Batch int
	// Lost counts those of Live whose reply never reached the client.
	Lost int
}

// Usage counts tokens.
type Usage struct {
	// InputTokens includes CachedTokens and CacheWriteTokens.
	InputTokens, CachedTokens, CacheWriteTokens int
	OutputTokens                                int
}

func (u *Usage) add(other Usage) {
	u.InputTokens += other.InputTokens
	u.CachedTokens += other.CachedTokens
	u.CacheWriteTokens += other.CacheWriteTokens
	u.OutputTokens += other.OutputTokens
}

// Repaid counts the answers that were delivered for a text that had been given one already.
func (l Ledger) Repaid() int {
	repaid := 0
	for _, bills := range l.Billed {
		repaid += max(0, bills.Live-bills.Lost+bills.Batch-1)
	}
	return repaid
}

// books keep a ledger for many goroutines.
type books struct {
	mu     sync.Mutex
	ledger Ledger
}

func (b *books) note(change func(*Ledger)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.ledger)
}

// bill adds to the bills of each text, unless the ledger keeps none.
func (l *Ledger) bill(texts []string, more Bills) {
	if l.Billed == nil {
		return
	}
	for _, text := range texts {
		bills := l.Billed[text]
		l.Billed[text] = Bills{bills.Live + more.Live, bills.Batch + more.Batch, bills.Lost + more.Lost}
	}
}

func (b *books) snapshot() Ledger {
	b.mu.Lock()
	defer b.mu.Unlock()
	ledger := b.ledger
	ledger.Calls, ledger.Billed = maps.Clone(ledger.Calls), maps.Clone(ledger.Billed)
	return ledger
}
