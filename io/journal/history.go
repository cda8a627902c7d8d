package journal

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/packed"
)

// A History is all that a journal holds but its answers.
type History struct {
	// Runs lists the runs, oldest first.
	Runs []*Run
	// Batches lists the batches that are not closed, oldest first.
	Batches []*Batch
	// Outlook is the latest since a run last finished.
	Outlook Outlook
	// Outputs lists the outputs that the job has written, oldest first.
	Outputs []Output
	// Answers counts the stored answers, and Damaged the unreadable stretches among the records.
	Answers, Damaged int

	spent    float64
	reserved map[int64]float64
}

// A Run is one run of the job.
type Run struct {
	Start
	// Offset is where its records begin.
	Offset int64
	// End is nil while it goes on, and after a kill.
	End *End
	// LateFrom is where the answers begin that were collected after its end, outside any run, or 0.
	LateFrom int64
}

// Finished reports whether the run gave every row its line.
func (r *Run) Finished() bool { return r.End != nil && r.End.Finished }

// Last returns the newest run, or nil.
func (h *History) Last() *Run {
	if len(h.Runs) == 0 {
		return nil
	}
	return h.Runs[len(h.Runs)-1]
}

// SpentUSD returns what has been spent since the budget was last renewed, with every
// reservation that was never settled. It leaves out the batches that are not yet collected.
func (h *History) SpentUSD() float64 {
	spent := h.spent
	for _, usd := range h.reserved {
		spent += usd
	}
	return spent
}

// Uncollected counts the batches whose results are not yet stored, and sums their reservations.
func (h *History) Uncollected() (batches int, reservedUSD float64) {
	for _, batch := range h.Batches {
		if !batch.Step.Collected {
			batches, reservedUSD = batches+1, reservedUSD+batch.ReservedUSD
		}
	}
	return batches, reservedUSD
}

func (h *History) replay(offset int64, f frame) error {
	switch payload := f.payload(); f.kind() {
	case kindVersion:
		if string(payload) != version {
			return fmt.Errorf("its format is %.40q, which needs a newer batchllm than this one", payload)
		}
	case kindAnswer:
		h.Answers++
		if last := h.Last(); last != nil && last.End != nil && last.LateFrom == 0 {
			last.LateFrom = offset
		}
	case kindReserve, kindSettle:
		return h.replayMoney(f)
	case kindOutput:
		h.Outputs = append(h.Outputs, Output{})
		return json.Unmarshal(payload, &h.Outputs[len(h.Outputs)-1])
	case kindStart:
		run := &Run{Offset: offset}
		h.Runs = append(h.Runs, run)
		err := json.Unmarshal(payload, &run.Start)
		if run.NewBudget {
			h.spent, h.reserved = 0, nil
		}
		return err
	case kindEnd:
		return h.replayEnd(payload)
	case kindBatch:
		batch, err := decodeBatch(payload)
		if err != nil {
			return err
		}
		batch.Offset, h.Batches = offset, append(h.Batches, batch)
	case kindStep:
		return h.replayStep(payload)
	}
	return nil
}

func (h *History) replayMoney(f frame) error {
	reader := packed.Reader{Rest: f.payload()}
	id, usd := reader.Int64(), reader.Float()
	if f.kind() == kindSettle {
		delete(h.reserved, id)
		h.spent += usd
		return reader.Err
	}
	if h.reserved == nil {
		h.reserved = map[int64]float64{}
	}
	// A later run may use the number of a reservation that was never settled.
	h.spent += h.reserved[id]
	h.reserved[id] = usd
	return reader.Err
}

func (h *History) replayEnd(payload []byte) error {
	end := new(End)
	if err := json.Unmarshal(payload, end); err != nil {
		return err
	}
	if last := h.Last(); last != nil && last.End == nil {
		last.End = end
	}
	if end.Finished {
		h.spent, h.reserved, h.Outlook = 0, nil, Outlook{}
	}
	return nil
}

func (h *History) replayStep(payload []byte) error {
	var step Step
	if err := json.Unmarshal(payload, &step); err != nil {
		return err
	}
	at := slices.IndexFunc(h.Batches, func(batch *Batch) bool { return batch.Tag == step.Tag })
	if at < 0 {
		return nil
	}
	if step.Collected && !h.Batches[at].Step.Collected {
		h.spent += step.CostUSD
	}
	h.Outlook = step.Outlook
	if h.Batches[at].Step = step; step.Closed {
		h.Batches = slices.Delete(h.Batches, at, at+1)
	}
	return nil
}

// Timelines visits each point of progress with the index of its run in History.Runs.
func (j *Journal) Timelines(visit func(run int, progress jsontext.Value) error) error {
	run := -1
	_, err := scan(j.file, j.Size(), func(_ int64, f frame) error {
		if f.kind() == kindStart {
			run++
		} else if f.kind() == kindProgress && run >= 0 && run < len(j.History.Runs) {
			return visit(run, bytes.Clone(f.payload()))
		}
		return nil
	})
	return err
}
