package simulator

import (
	"cmp"
	"crypto/rand"
	"math"
	mathrand "math/rand/v2"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A batch has all its answers from the start. The clock decides how many of them are done.
type batch struct {
	ID        string
	Anthropic bool
	Created   time.Time
	Course    Course
	// Lines are in the order in which they are worked on.
	Lines []line
	// Failure is why the batch fails at its Start, if it does.
	Failure *batchError
	// Cancelled is the time of the call to cancel.
	Cancelled time.Time
	// Done counts the lines that have been billed. Closed says that no more will be.
	Done   int
	Closed bool

	// These are OpenAI's alone.
	Endpoint                         string
	Metadata                         map[string]string
	InputFile, OutputFile, ErrorFile string
}

// A line is one request of a batch, and how it ends if it is reached.
type line struct {
	CustomID string
	Status   int
	Reply    jsontext.Value
	Usage    Usage
	texts    []string
}

// A phase is where a batch stands, in OpenAI's words.
type phase string

const (
	validating phase = "validating"
	inProgress phase = "in_progress"
	cancelling phase = "cancelling"
	completed  phase = "completed"
	failed     phase = "failed"
	expired    phase = "expired"
	cancelled  phase = "cancelled"
)

func newID(prefix string) string { return prefix + rand.Text() }

func (b *batch) begins() time.Time  { return b.Created.Add(b.Course.Start) }
func (b *batch) expires() time.Time { return b.Created.Add(cmp.Or(b.Course.Expiry, 24*time.Hour)) }

// reachable counts the lines that are done if the batch is left alone for ever.
func (b *batch) reachable() int {
	if b.Failure != nil {
		return 0
	}
	return int(math.Round(float64(len(b.Lines)) * (1 - b.Course.Unfinished)))
}

// ending returns when and how the batch ends, unless it is cancelled meanwhile.
func (b *batch) ending() (time.Time, phase) {
	finish := b.begins().Add(b.Course.Work)
	switch {
	case !b.Cancelled.IsZero():
		return b.Cancelled.Add(b.Course.Cancelling), cancelled
	case b.Failure != nil:
		return b.begins(), failed
	case b.reachable() < len(b.Lines) || finish.After(b.expires()):
		return b.expires(), expired
	default:
		return finish, completed
	}
}

func (b *batch) phase(now time.Time) phase {
	switch _, final := b.ending(); {
	case b.Closed:
		return final
	case !b.Cancelled.IsZero():
		return cancelling
	case now.Before(b.begins()):
		return validating
	default:
		return inProgress
	}
}

// doneBy counts the lines that are done at a time.
func (b *batch) doneBy(now time.Time) int {
	if stop := cmp.Or(b.Cancelled, b.expires()); now.After(stop) {
		now = stop
	}
	switch worked := now.Sub(b.begins()); {
	case worked < 0:
		return 0
	case worked >= b.Course.Work:
		return b.reachable()
	default:
		return min(b.reachable(), int(float64(len(b.Lines))*float64(worked)/float64(b.Course.Work)))
	}
}

// tally counts the lines that are done, by how they ended.
func (b *batch) tally() (succeeded, errored int) {
	for _, line := range b.Lines[:b.Done] {
		if line.Status == http.StatusOK {
			succeeded++
		}
	}
	return succeeded, b.Done - succeeded
}

func (b *batch) inputTokens() int {
	tokens := 0
	for _, line := range b.Lines {
		tokens += line.Usage.InputTokens
	}
	return tokens
}

// rehearse works out how a line ends. Lines get nothing from the prompt cache.
func (s *Server) rehearse(parent *Request, call Call, customID string, body []byte) line {
	r := &Request{Call: call, HTTP: parent.HTTP, Body: body, InBatch: true, anthropic: parent.anthropic}
	if refused := s.read(r); refused != nil {
		return refusedLine(r, customID, refused)
	}
	ruling := s.ruling(r)
	switch refused := s.check(r); {
	case ruling.Status != 0 && jsontext.Value(ruling.Body).IsValid():
		return line{CustomID: customID, Status: ruling.Status, Reply: jsontext.Value(ruling.Body)}
	case ruling.Status != 0:
		return refusedLine(r, customID, &refusal{status: ruling.Status, message: ruling.Body})
	case ruling.Fault != 0:
		return refusedLine(r, customID, serverError())
	case refused != nil:
		return refusedLine(r, customID, refused)
	}
	answer := s.answerOr(r, ruling.Answer)
	usage := Usage{InputTokens: r.InputTokens, OutputTokens: answer.OutputTokens}
	return line{customID, http.StatusOK, write(r, answer, usage), usage, r.texts()}
}

func refusedLine(r *Request, customID string, refused *refusal) line {
	return line{CustomID: customID, Status: refused.status, Reply: refused.to(r).body}
}

// start sets a new batch on its course. The caller holds the store's lock.
func (s *Server) start(r *Request, b *batch) error {
	config, number := s.config.Batches, len(s.batches.all)
	b.Created = time.Now().Round(0)
	if len(config.Courses) > 0 {
		b.Course = config.Courses[min(number, len(config.Courses)-1)]
	}
	if b.Course.Fails && b.Failure == nil {
		b.Failure = &batchError{Code: "server_error", Message: "The simulated batch failed."}
	}
	random := mathrand.New(mathrand.NewPCG(s.config.Seed, uint64(number)))
	if config.Shuffled {
		random.Shuffle(len(b.Lines), func(i, j int) { b.Lines[i], b.Lines[j] = b.Lines[j], b.Lines[i] })
	}
	for i, line := range b.Lines {
		if random.Float64() < b.Course.Errored {
			b.Lines[i] = refusedLine(r, line.CustomID, serverError())
		}
	}
	if err := s.batches.save(b); err != nil {
		return err
	}
	s.batches.all = append(s.batches.all, b)
	s.books.note(func(l *Ledger) { l.BatchesCreated++ })
	return nil
}

// overQueue reports whether a new batch would pass the limit on queued tokens.
func (s *Server) overQueue(b *batch) bool {
	queued := b.inputTokens()
	for _, other := range s.batches.all {
		if !other.Closed && other.Failure == nil {
			queued += other.inputTokens()
		}
	}
	return exceeds(queued, s.config.Batches.QueuedTokens)
}

func (s *Server) cancel(b *batch) error {
	if b.Closed || !b.Cancelled.IsZero() {
		return nil
	}
	b.Cancelled = time.Now().Round(0)
	return s.batches.save(b)
}

// advanceBatches bills the lines that are done by now, and closes the batches that have ended.
func (s *Server) advanceBatches() error {
	now, open := time.Now(), 0
	for _, b := range s.batches.all {
		if b.Closed {
			continue
		}
		done := max(b.Done, b.doneBy(now))
		s.books.note(func(l *Ledger) {
			for _, line := range b.Lines[b.Done:done] {
				l.Batch.add(line.Usage)
				l.bill(line.texts, Bills{Batch: 1})
			}
		})
		b.Done = done
		if end, _ := b.ending(); now.Before(end) {
			open++
		} else if err := s.close(b); err != nil {
			return err
		}
	}
	s.books.note(func(l *Ledger) { l.BatchesOpen, l.FilesLeft = open, s.batches.uploads() })
	return nil
}

func (s *Server) close(b *batch) error {
	if !b.Anthropic {
		if err := s.writeResultFiles(b); err != nil {
			return err
		}
	}
	b.Closed = true
	return s.batches.save(b)
}
