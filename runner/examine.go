package runner

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/batchllm/batchllm/internal/compose"
	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/internal/tokens"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/io/source"
)

const modelListTimeout = 5 * time.Second

// An examined row has had all the work done on it that needs no other row.
type examined struct {
	source source.Row
	compose.Row
	// pieces is empty for a row that failed or is not in this run.
	pieces []piece
}

// A piece is a row's request, or that of one of its chunks.
type piece struct {
	chunk       record.Chunk
	key         record.Key
	fingerprint identity.Fingerprint
	tokens      int
	bound       int
}

// newComposer also reports whether a row can be far larger than its text, as a picture's is.
func (r *run) newComposer(info source.Info) (heavy bool, err error) {
	rows := r.job.Rows
	if rows.Template == "" {
		rows.Field = cmp.Or(rows.Field, info.TextField)
	}
	options := compose.Options{
		Kind: r.job.Kind, Defaults: r.job.Defaults, Overrides: r.job.Overrides,
		Template: rows.Template, Field: rows.Field, IDField: rows.IDField, ImageField: cmp.Or(rows.ImageField, info.PictureField),
		Dir: info.Dir, Table: info.Table, Schema: rows.Schema, Chunk: rows.Chunk, Overlap: rows.Overlap,
		MaxEmbedTokens: func(model string) int {
			if model == "" {
				model, _ = r.defaultModel()
			}
			return r.catalog.lookup(r.endpoints[0], model).maxInputTokens
		},
	}
	r.composer, err = compose.New(options)
	return options.ImageField != "", because(ErrInvalidJob, err)
}

// chooseModel sets how the model of a row that names none is found. No server is asked until such a row is met.
func (r *run) chooseModel(ctx context.Context, online bool) {
	r.defaultModel = sync.OnceValues(func() (string, error) {
		if given := cmp.Or(r.job.Overrides.Model, r.job.Defaults.Model); given != "" {
			return given, nil
		}
		first := r.endpoints[0]
		spec := first.client.Spec()
		var listed []string
		if online {
			if listed = r.listModels(ctx); len(listed) == 1 {
				return listed[0], nil
			}
		}
		for _, past := range slices.Backward(r.state.history.Runs) {
			if past.Model != "" && past.Provider == spec.Name && past.Kind == r.job.Kind {
				return past.Model, nil
			}
		}
		if model := map[record.Kind]string{record.Chat: spec.ChatModel, record.Embed: spec.EmbedModel}[r.job.Kind]; model != "" {
			return model, nil
		}
		has := ""
		if len(listed) > 0 {
			has = fmt.Sprintf(" (it lists %q)", listed[:min(len(listed), 8)])
		}
		return "", stopf(ErrInvalidJob, "no model is named, and %s has no default%s; add --model", first.address, has)
	})
}

// listModels asks the first self-hosted endpoint that will say.
func (r *run) listModels(ctx context.Context) []string {
	for _, endpoint := range r.endpoints {
		if endpoint.client.Official() && !endpoint.client.Spec().SelfHosted {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, modelListTimeout)
		listed, err := endpoint.client.Models(ctx)
		cancel()
		if err == nil {
			return listed
		}
	}
	return nil
}

// read turns a row's JSON into its request. The check and the sender both go through it.
func (r *run) read(row []byte) compose.Row {
	composed := r.composer.Read(row)
	if composed.Failure == nil && composed.Request.Model == "" {
		// The check reports the error.
		composed.Request.Model, _ = r.defaultModel()
	}
	return composed
}

// examine reads a row and, if it is wanted in this run, works out its pieces.
func (r *run) examine(row *examined, wanted bool) {
	if problem := row.source.Problem; problem != nil {
		row.Failure = &record.Failure{Kind: record.InvalidRow, Message: problem.Error()}
		if row.source.JSON.Kind() == '{' { // a folder's broken file still has its name
			row.ID = r.composer.Read(row.source.JSON).ID
		}
		return
	}
	row.Row = r.read(row.source.JSON)
	for _, endpoint := range r.endpoints {
		if row.Failure == nil {
			row.Failure = endpoint.client.Check(&row.Request)
		}
	}
	if row.Failure != nil || !wanted || !r.job.Select.Shard.holds(row.Content) {
		return
	}
	chunks := []record.Chunk{{}}
	if r.job.Rows.Chunk > 0 {
		chunks = r.composer.Split(&row.Row)
	}
	row.pieces = make([]piece, len(chunks))
	for at, chunk := range chunks {
		request := withText(row.Request, chunk.Text)
		p := &row.pieces[at]
		p.key, p.fingerprint = r.composer.Identify(&row.Row, chunk.Text)
		p.chunk, p.tokens, p.bound = chunk, tokens.Estimate(&request), tokens.Bound(&request)
	}
}

// withText returns the request of one chunk, or with no text the row's own.
func withText(request record.Request, text string) record.Request {
	request.Text = cmp.Or(text, request.Text)
	return request
}

// holds reports whether a row with that content belongs to the shard.
func (s Shard) holds(content record.Key) bool {
	return s.Count == 0 || binary.BigEndian.Uint64(content[:])%uint64(s.Count) == uint64(s.Index-1)
}
