package runner

import (
	"encoding/hex"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/journal"
)

// begin stores the start of the run: its settings, and which earlier answers it uses.
func (r *run) begin(in *intake) error {
	start := journal.Start{
		At: r.started, Kind: r.job.Kind, Provider: r.endpoints[0].client.Spec().Name, Model: in.soleModel(),
		Endpoints: r.opening.Endpoints, Settings: r.settings(in.soleModel()), Trial: r.opening.Trial,
		Redo: string(r.job.Rerun.Redo), RedoBefore: r.redoBefore(), NewBudget: r.budget.renewed, Opening: marshal(r.opening),
	}
	if r.job.Select.Shard.Count > 0 {
		start.Input = hex.EncodeToString(in.digest.Sum(nil)[:16])
	}
	var records journal.Records
	records.Start(start)
	records.Reuse(r.answers.index.Spans(markClaimed))
	if _, err := r.state.Append(&records); err != nil {
		return because(ErrStorage, err)
	}
	r.budget.lastID = r.state.Size()
	return because(ErrStorage, r.state.rememberRows(&in.contents))
}

// marshal encodes the runner's own types, which cannot fail once foreign text may be invalid.
func marshal[T Opening | Progress | Summary | Lane](value T) jsontext.Value {
	encoded, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return encoded
}
