package runner

import (
	"bytes"
	"io/fs"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/schema"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/io/sink"
	"github.com/batchllm/batchllm/io/source"
)

const partialSuffix = ".partial"

// An output is where a run's lines go, and the rules for putting a file in place.
type output struct {
	Output
	options sink.Options
	writer  sink.Writer
	// file is nil for a stream or a callback.
	file *sink.File
	// before is the file at Path when the run began, or nil.
	before fs.FileInfo
	trial  bool
	// stayPartial keeps a trial from replacing a full run's output.
	stayPartial bool
	lines       lineCount
}

func newOutput(job *Job) (*output, error) {
	o := &output{Output: job.Output, options: sink.Options{
		Kind: job.Kind, KeepFields: job.Output.KeepFields, Samples: job.Rows.Samples > 0, Chunks: job.Rows.Chunk > 0,
	}}
	if !exactlyOne(o.Path != "", o.Writer != nil, o.Each != nil) {
		return nil, stopf(ErrInvalidJob, "the job's Output needs exactly one of Path, Writer and Each")
	}
	if job.Detach && o.Path == "" {
		return nil, stopf(ErrInvalidJob, "--detach needs a file as its output, to keep track of the batches")
	}
	if job.Rows.Schema != nil {
		o.options.OutputFields = schema.Properties(job.Rows.Schema)
	}
	var err error
	if o.options.Format, err = sink.Format(o.Path, o.Format, job.Kind); err != nil {
		return nil, because(ErrInvalidJob, err)
	}
	if info, err := os.Stat(o.Path); err == nil && !info.Mode().IsRegular() {
		return nil, stopf(ErrInvalidJob, "%s is not an ordinary file; name one for the output, or - for standard output", o.Path)
	}
	if file, ok := job.Input.Reader.(*os.File); ok {
		return o, o.spare(file.Stat())
	}
	return o, o.spare(os.Stat(job.Input.Path))
}

// spare refuses an output that would replace an input. One that cannot be found is the source's to report.
func (o *output) spare(input fs.FileInfo, missing error) error {
	if o.Path != "" && missing == nil {
		for _, path := range sink.Paths(o.Path, o.options) {
			if info, err := os.Stat(path); err == nil && os.SameFile(info, input) {
				return stopf(ErrInvalidJob, "%s is the input, which is never replaced; name another output", path)
			}
		}
	}
	return nil
}

func (o *output) needsColumns(input *source.Reader) *columnSet {
	if o.options.Format != sink.CSV && len(o.KeepFields) == 0 {
		return nil
	}
	columns := &columnSet{seen: map[string]bool{}}
	if !o.options.Chunks {
		for _, name := range input.Info().Columns {
			columns.include(name)
		}
	}
	return columns
}

func (o *output) create(state *state, trial bool, columns *columnSet) (err error) {
	if o.trial = trial; columns != nil {
		o.options.Columns = columns.names
	}
	switch {
	case o.Each != nil:
		o.writer = callback(o.Each)
	case o.Writer != nil:
		o.writer, err = sink.NewWriter(o.Writer, o.options)
		return because(ErrInvalidJob, err)
	default:
		if err := o.claim(state.history.Outputs); err != nil {
			return err
		}
		o.file, err = sink.Create(o.Path, o.options)
		o.writer = o.file
	}
	return because(ErrStorage, err)
}

// claim decides what may become of a file that is at Path already.
func (o *output) claim(written []journal.Output) error {
	o.before, _ = os.Stat(o.Path)
	found, exists, err := sink.Inspect(o.Path, o.options)
	if err != nil || !exists {
		return because(ErrStorage, err)
	}
	for _, ours := range slices.Backward(written) {
		if sink.Stamp(ours.Stamp).Covers(found) {
			o.stayPartial = o.trial && !ours.Trial
			return nil
		}
	}
	if o.stayPartial = o.trial && slices.ContainsFunc(written, func(w journal.Output) bool { return !w.Trial }); o.stayPartial || o.Overwrite {
		return nil
	}
	if len(written) > 0 {
		return stopf(ErrOutputExists, "%s was edited since batchllm wrote it", o.Path)
	}
	return stopf(ErrOutputExists, "%s exists, and batchllm did not write it", o.Path)
}

// finish closes the output and, if it is whole, puts it in place. It returns the file that holds the lines.
func (o *output) finish(state *state, whole bool) (string, error) {
	if o.file == nil {
		return "", nil
	}
	stamp, err := o.file.Close()
	if err != nil || !whole || o.stayPartial {
		return o.Path + partialSuffix, because(ErrStorage, err)
	}
	if now, err := os.Stat(o.Path); err == nil && !o.Overwrite && (o.before == nil || now.Size() != o.before.Size() || !now.ModTime().Equal(o.before.ModTime())) {
		return o.Path + partialSuffix, stopf(ErrOutputExists, "%s was edited while the job ran", o.Path)
	}
	// The stamp is stored first, so that a crash cannot leave a file of ours that we do not know.
	var records journal.Records
	records.Output(journal.Output{Stamp: string(stamp), Trial: o.trial})
	if err = state.commit(&records); err == nil {
		err = o.file.Commit()
	}
	if err != nil {
		return o.Path + partialSuffix, because(ErrStorage, err)
	}
	return o.Path, nil
}

func (o *output) discard() {
	if o.file != nil {
		_ = o.file.Discard() // the caller has a better error to report
	}
}

// A callback is a sink that gives away copies, since the run reuses a result's memory.
type callback func(record.Result) error

func (callback) Flush() error { return nil }

func (c callback) Write(shared *record.Result) error {
	result := *shared
	for _, value := range []*jsontext.Value{&result.ID, &result.Input, &result.Value, &result.ToolCalls, &result.Logprobs, &result.Choices, &result.Body} {
		*value = bytes.Clone(*value)
	}
	result.Embedding = slices.Clone(result.Embedding)
	if result.Chunk != nil {
		result.Chunk = new(*result.Chunk)
	}
	return because(ErrInterrupted, c(result))
}
