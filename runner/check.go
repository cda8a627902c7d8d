package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/spool"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/io/source"
)

// examplesShown is how many rows illustrate any one problem.
const examplesShown = 5

// An intake is the check of a whole input, and what it found that is needed only until the run begins.
type intake struct {
	*run
	counter *tokenCounter
	random  *randomRows
	spooled spool.Row
	byKey   map[groupKey]*group

	broken     rowList
	unsendable map[record.FailureKind]*rowList
	overridden map[record.Setting]int
	notes      []string
	// ids and contents hold a short hash for each row.
	ids, contents hashes
	seed          maphash.Seed
	// digest covers the whole input of a shard.
	digest  hash.Hash
	columns *columnSet
	// again counts the items to send whose texts were paid for before.
	paid  func() (texts *hashes, count int)
	again int
}

// A rowList counts the rows with one problem, and words the first few.
type rowList struct {
	count    int
	examples []string
}

func (l *rowList) add(row *examined) {
	if l.count++; l.count <= examplesShown {
		l.examples = append(l.examples, fmt.Sprintf("%s: %s", row.source.Place, row.Failure.Message))
	}
}

// check reads the whole input, matches it to the stored answers and spools it. A survey has a counter and no spool.
func (r *run) check(ctx context.Context, input *source.Reader, columns *columnSet, counter *tokenCounter) (*intake, error) {
	r.chooseModel(ctx, counter == nil)
	heavy, err := r.newComposer(input.Info())
	if err != nil {
		return nil, err
	}
	in := &intake{
		run: r, counter: counter, columns: columns, seed: maphash.MakeSeed(), digest: sha256.New(),
		random: &randomRows{want: r.job.Select.Random}, byKey: map[groupKey]*group{},
		unsendable: map[record.FailureKind]*rowList{}, overridden: map[record.Setting]int{}, paid: sync.OnceValues(r.paidTexts),
	}
	if err := r.recall(); err != nil {
		return nil, err
	}
	if err := r.scan(ctx, input, heavy, func(row *examined) { r.examine(row, in.wanted(row)) }, in.take); err != nil {
		return nil, err
	}
	if err := in.verdict(); err != nil {
		// What the reader skipped is often the explanation.
		return nil, stopf(ErrInvalidInput, "%s", strings.Join(append([]string{err.Error()}, input.Notes()...), "\n"))
	}
	in.notes = append(input.Notes(), r.composer.Notes()...)
	for _, chosen := range in.random.inOrder() {
		row := examined{source: chosen}
		r.examine(&row, true)
		if err := in.admit(&row); err != nil {
			return nil, err
		}
	}
	return in, in.finish()
}

// wanted reports whether a row is in the run, where that is known before the input ends.
func (in *intake) wanted(row *examined) bool {
	choice := in.job.Select
	return choice.Random == 0 && (choice.Limit == 0 || row.source.Number <= choice.Limit)
}

func (in *intake) take(row *examined) error {
	in.opening.InputRows++
	if in.job.Select.Shard.Count > 0 {
		in.digest.Write(row.source.JSON)
	}
	if row.Failure != nil && row.Failure.Kind == record.InvalidRow && !in.job.Input.SkipInvalid {
		in.broken.add(row)
	}
	if in.broken.count > 0 {
		return nil
	}
	if row.Failure == nil && in.job.Select.Shard.holds(row.Content) {
		in.contents.add(binary.LittleEndian.Uint64(row.Content[:]))
	}
	if !in.wanted(row) {
		in.random.offer(row.source)
		return nil
	}
	return in.admit(row)
}

// verdict says why the input as a whole cannot be run, if it cannot.
func (in *intake) verdict() error {
	if in.opening.InputRows == 0 {
		return fmt.Errorf("%s has no rows", cmp.Or(in.job.Input.Path, "the input"))
	}
	if in.broken.count == 0 {
		return in.composer.Audit()
	}
	lines := in.broken.examples
	switch {
	case in.broken.count == in.opening.InputRows && in.broken.count > 1:
		lines = append(lines[:1], fmt.Sprintf("None of the %s can be sent.", human.Plural(in.broken.count, "row")))
	case in.broken.count == in.opening.InputRows:
	case in.broken.count == 1:
		lines = append(lines, "Mend that row, or add --skip-invalid to make it an error line.")
	default:
		lines = append(lines, fmt.Sprintf("Mend the %s broken rows, or add --skip-invalid to make them error lines.", human.Count(in.broken.count)))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// admit makes a row part of the run.
func (in *intake) admit(row *examined) error {
	if !in.job.Select.Shard.holds(row.Content) {
		return nil
	}
	in.opening.Rows++
	in.columns.add(row)
	if row.ID != nil {
		in.ids.add(maphash.Bytes(in.seed, row.ID))
	}
	for _, setting := range row.Overridden {
		in.overridden[setting]++
	}
	in.spooled = spool.Row{Number: row.source.Number, JSON: row.source.JSON, ID: row.ID, Shown: row.Shown, Failure: row.Failure, Items: in.spooled.Items[:0]}
	if row.Failure != nil {
		in.admitFailure(row)
		return in.write()
	}
	g, err := in.groupOf(&row.Request)
	if err != nil {
		return err
	}
	g.rows++
	in.spooled.Group = g.number
	for at := range row.pieces {
		in.admitPiece(g, row, &row.pieces[at])
	}
	err = in.write()
	if in.spool != nil {
		g.to = in.spool.Size()
	}
	return err
}

func (in *intake) write() error {
	if in.spool == nil {
		return nil
	}
	return because(ErrStorage, in.spool.Write(&in.spooled))
}

func (in *intake) admitFailure(row *examined) {
	lines := max(1, in.job.Rows.Samples)
	in.opening.Items += lines
	in.opening.Unsendable += lines
	if in.unsendable[row.Failure.Kind] == nil {
		in.unsendable[row.Failure.Kind] = new(rowList)
	}
	in.unsendable[row.Failure.Kind].add(row)
	in.counter.refused(row)
}

func (in *intake) admitPiece(g *group, row *examined, p *piece) {
	occurrence := 0
	if in.job.Kind == record.Chat && !in.job.Rows.Dedupe {
		occurrence = in.answers.occurrence(p.key)
	}
	g.proven = g.proven || in.answers.proven[p.fingerprint.Settings]
	for sample := range max(1, in.job.Rows.Samples) {
		item, slot := in.answers.claim(g, p.key, p.fingerprint, copyNumber(occurrence, sample))
		item.Tokens, item.Chunk = p.tokens, p.chunk
		if in.job.Rows.Samples > 0 {
			item.Sample = sample + 1
		}
		in.spooled.Items = append(in.spooled.Items, item)
		in.opening.Items++
		switch {
		case item.Repeat:
			in.opening.Copies++
		case has(slot, markDone):
			in.opening.Stored++
			in.learnDimensions(g, slot)
		default:
			in.opening.ToSend++
			request := withText(row.Request, p.chunk.Text)
			in.expect(g, &request, p)
			if g.changed {
				if paid, _ := in.paid(); paid.has(paidText(p.fingerprint.Text, item.Copy)) {
					in.again++
				}
			}
			in.counter.count(g, row, &request, p)
		}
	}
}

func (in *intake) finish() error {
	in.answers.seal()
	job, opening := in.job, &in.opening
	opening.Kind, opening.Shard, opening.BatchAPI, opening.Deadline = job.Kind, job.Select.Shard, job.BatchAPI, job.Deadline
	opening.Ceilings, opening.KeepAnswers = job.ceilings(), job.Rerun.KeepAnswers
	chosen := max(job.Select.Limit, job.Select.Random)
	opening.Trial = chosen > 0 && chosen < opening.InputRows
	opening.Endpoints = in.addresses()
	for _, g := range slices.SortedStableFunc(slices.Values(in.groups), func(a, b *group) int { return b.rows - a.rows }) {
		if !slices.Contains(opening.Models, g.model) {
			opening.Models = append(opening.Models, g.model)
		}
	}
	if err := in.openBudget(&in.contents); err != nil {
		return err
	}
	in.describeWork()
	opening.Expected = expect(job, in.work())
	if in.spool == nil {
		return nil
	}
	return because(ErrStorage, in.spool.Seal())
}
