package provider

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
)

// maxResultBytes is room for one line of results that holds a full pack of long vectors.
const maxResultBytes = 512 << 20

// batchCall makes one call to a Batch API.
func (c *Client) batchCall(ctx context.Context, method string, target *url.URL, body payload, read func(io.Reader) Reply) error {
	reply := c.exchange(ctx, method, target, body, read)
	if reply.Failure == nil {
		return nil
	}
	return &BatchError{Reply: reply, OverQueueLimit: reply.Failure.HTTPStatus/100 == 4 && isQueueLimit(reply.Failure.Message)}
}

func isQueueLimit(message string) bool {
	return containsAny(strings.ToLower(message), "enqueued", "queued", "token limit", "processing queue", "queue limit")
}

func hasStatus(err error, status int) bool {
	failure, ok := errors.AsType[*record.Failure](err)
	return ok && failure.HTTPStatus == status
}

func discard(body io.Reader) Reply { return readWhole(body, func([]byte) Reply { return Reply{} }) }

func checkID(id string) error {
	foreign := func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	if id == "" || len(id) > 64 || strings.ContainsFunc(id, foreign) {
		return fmt.Errorf("%q is not 1 to 64 letters, digits, hyphens and underscores", id)
	}
	return nil
}

// appendLineBody ends a batch's line with a call's body.
func (c *Client) appendLineBody(line []byte, call Call) ([]byte, error) {
	start := len(line)
	line, err := c.appendBody(line, call)
	if err != nil {
		return nil, err
	}
	// In JSON a raw line break is only white space, which a caller's parameter may hold.
	for rest := line[start:]; bytes.IndexByte(rest, '\n') >= 0; {
		rest = rest[bytes.IndexByte(rest, '\n'):]
		rest[0] = ' '
	}
	return append(line, "}\n"...), nil
}

// A wireTime is seconds since the epoch, perhaps in a string, or a date.
type wireTime struct{ time.Time }

func (t *wireTime) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if seconds := number(value); seconds > 0 {
		t.Time = time.Unix(int64(seconds), 0)
	} else {
		t.Time, _ = time.Parse(time.RFC3339, unquote(value)) // unknown is zero
	}
	return err
}

type page[T any] struct {
	Data    []T  `json:"data"`
	HasMore bool `json:"has_more"`
}

// eachListed pages through a list until visit returns false. Visit also returns the entry's id.
func eachListed[T any](ctx context.Context, c *Client, path, cursor string, query url.Values, visit func(*T) (id string, more bool)) error {
	for seen := map[string]bool{}; ; {
		var list page[T]
		if err := c.batchCall(ctx, http.MethodGet, withQuery(c.atResource(path), query), payload{}, decodeInto(&list)); err != nil {
			return err
		}
		last, more := "", list.HasMore
		for i := range list.Data {
			id, wanted := visit(&list.Data[i])
			last, more = id, more && wanted
		}
		if !more {
			return nil
		}
		// A list that stops short could hide a batch, which would then be bought again.
		if last == "" || seen[last] {
			return &BatchError{Reply: unreadable("the server's list of " + path + " does not advance")}
		}
		seen[last] = true
		query.Set(cursor, last)
	}
}

// A wireBatch is a batch in one provider's words.
type wireBatch interface{ batch(*Client) Batch }

func oneBatch[T wireBatch](ctx context.Context, c *Client, method, path string, body payload) (Batch, error) {
	var wire T
	if err := c.batchCall(ctx, method, c.atResource(path), body, decodeInto(&wire)); err != nil {
		return Batch{}, err
	}
	batch := wire.batch(c)
	if batch.ID == "" {
		return Batch{}, &BatchError{Reply: unreadable("the server's reply names no batch")}
	}
	return batch, nil
}

func listBatches[T wireBatch](ctx context.Context, c *Client, path, cursor string, since time.Time) ([]Batch, error) {
	var batches []Batch
	var previous time.Time
	err := eachListed(ctx, c, path, cursor, url.Values{"limit": {"100"}}, func(wire *T) (string, bool) {
		batch := (*wire).batch(c)
		old := !batch.Created.IsZero() && batch.Created.Before(since.Truncate(time.Second))
		if !old {
			batches = append(batches, batch)
		}
		// Only a list that is seen to run backwards in time can be left early.
		backwards := batch.Created.Before(previous)
		previous = batch.Created
		return batch.ID, !old || !backwards
	})
	return batches, err
}

// A resultLine is one line of results in one provider's words.
type resultLine interface {
	customID() string
	reply(*Client, BatchShape) Reply
}

// readResults streams one file of results, and returns how many lines it held.
func readResults[T resultLine](ctx context.Context, c *Client, path string, shapeOf func(string) (BatchShape, bool), each func(string, Reply) error) (read int, err error) {
	var stopped error
	damaged := 0
	err = c.batchCall(ctx, http.MethodGet, c.atResource(path), payload{}, func(body io.Reader) Reply {
		lines := bufio.NewScanner(body)
		lines.Buffer(make([]byte, 0, 64<<10), maxResultBytes)
		for stopped == nil && lines.Scan() {
			text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
			var line T
			if len(text) == 0 {
				continue
			} else if err := json.Unmarshal(text, &line, lenient); err != nil || line.customID() == "" {
				damaged++
				continue
			}
			var reply Reply
			if shape, known := shapeOf(line.customID()); known {
				reply = line.reply(c, shape)
				c.secrets.scrubFailure(reply.Failure)
				shareUsage(&reply, shape, func(int) int { return 1 })
			}
			read++
			stopped = each(line.customID(), reply)
		}
		if err := lines.Err(); err != nil {
			return unreadable(err.Error())
		}
		return Reply{}
	})
	if err = cmp.Or(stopped, err); err == nil && damaged > 0 {
		err = incomplete("the batch's results have " + human.Plural(damaged, "line") + " that cannot be read")
	}
	return read, err
}

// incomplete is an error because to pass over what is missing would be to buy it again.
func incomplete(message string) error {
	return &BatchError{Reply: unreadable(message), Incomplete: true}
}

// checkResults holds results to the batch's own counts, since a file may be late or cut short.
// Of all their lines, so many could be answers.
func (b Batch) checkResults(lines, answers int) error {
	if answered := b.Finished - b.Failed; lines < b.Total && answers < answered {
		return incomplete(fmt.Sprintf("the batch has answered %s, and its results lack some of them", human.Plural(answered, "request")))
	}
	return nil
}

func unfinished() Reply {
	return failed(Retry, record.Timeout, "the batch ended before it reached this request")
}

// framed streams lines between a head and a tail, through a filter that keeps their length.
func framed(head string, lines *io.SectionReader, size int64, tail string, filter func(io.Reader) io.Reader) payload {
	return payload{size: int64(len(head)+len(tail)) + size, open: func() io.Reader {
		return io.MultiReader(strings.NewReader(head), filter(io.NewSectionReader(lines, 0, size)), strings.NewReader(tail))
	}}
}
