package provider

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// fileBatches is OpenAI's Batch API, in which requests and results travel as files.
type fileBatches struct{ *Client }

// tagName is the member of a batch's metadata that holds our tag.
const tagName = "batchllm"

func (b fileBatches) Limits() BatchLimits { return b.spec.batches.limits }

func (b fileBatches) AppendLine(dst []byte, customID string, call Call) ([]byte, error) {
	if len(call.Requests) == 0 {
		return dst, errNoRequests
	}
	line := appendString(append(dst, `{"custom_id":`...), customID)
	line = appendString(append(line, `,"method":"POST","url":`...), b.endpointName(call.Requests[0]))
	line, err := b.appendLineBody(append(line, `,"body":`...), call)
	if err = cmp.Or(err, checkID(customID)); err != nil {
		return dst, err
	}
	return line, nil
}

func (b fileBatches) endpointName(request *record.Request) string {
	if b.server.batches.bareEndpoints {
		return pathOf(b.apiFor(request))
	}
	return "/v1" + pathOf(b.apiFor(request))
}

type wireFile struct {
	ID       string `json:"id"`
	Filename string `json:"filename"`
	Status   string `json:"status"`
}

func uploadName(tag string) string { return tagName + "-" + url.QueryEscape(tag) + ".jsonl" }

func (b fileBatches) Upload(ctx context.Context, tag string, lines *io.SectionReader) (string, error) {
	boundary := rand.Text()
	head := fmt.Sprintf("--%[1]s\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n"+
		"--%[1]s\r\nContent-Disposition: form-data; name=\"file\"; filename=%q\r\nContent-Type: application/jsonl\r\n\r\n", boundary, uploadName(tag))
	body := framed(head, lines, lines.Size(), "\r\n--"+boundary+"--\r\n", func(lines io.Reader) io.Reader { return lines })
	body.contentType = "multipart/form-data; boundary=" + boundary
	var file wireFile
	if err := b.batchCall(ctx, http.MethodPost, b.atResource("/files"), body, decodeInto(&file)); err != nil {
		return "", err
	}
	if file.ID == "" {
		return "", &BatchError{Reply: unreadable("the server's reply names no file")}
	}
	return file.ID, nil
}

func (b fileBatches) Create(ctx context.Context, order BatchOrder) (Batch, error) {
	if b.server.batches.importsFiles {
		if err := b.checkImported(ctx, order.FileID); err != nil {
			return Batch{}, err
		}
	}
	body := object{}.with("input_file_id", quote(order.FileID)).with("endpoint", quote(b.endpointName(order.First))).
		with("completion_window", quote("24h")).withIn("metadata", tagName, quote(order.Tag))
	return oneBatch[fileBatch](ctx, b.Client, http.MethodPost, "/batches", bytesPayload(body.json()))
}

// checkImported fails, with no batch created, until a file is ready for use.
func (b fileBatches) checkImported(ctx context.Context, fileID string) error {
	var file wireFile
	reply := b.exchange(ctx, http.MethodGet, b.atResource("/files/"+fileID), payload{}, decodeInto(&file))
	switch status := strings.ToLower(file.Status); {
	case reply.Failure != nil:
	case status == "error":
		reply = failed(FailRow, record.BadRequest, "the provider could not import the batch's file")
	case slices.Contains([]string{"uploaded", "pending", "running"}, status):
		reply = failed(Retry, record.ServerError, "the provider is still importing the batch's file")
		reply.Trouble = Loading
	default:
		return nil
	}
	reply.MaybeBilled = false
	return &BatchError{Reply: reply, unsent: true}
}

func (b fileBatches) Get(ctx context.Context, id string) (Batch, error) {
	return oneBatch[fileBatch](ctx, b.Client, http.MethodGet, "/batches/"+id, payload{})
}

func (b fileBatches) List(ctx context.Context, since time.Time) ([]Batch, error) {
	return listBatches[fileBatch](ctx, b.Client, "/batches", "after", since)
}

func (b fileBatches) Cancel(ctx context.Context, id string) error {
	return b.batchCall(ctx, http.MethodPost, b.atResource("/batches/"+id+"/cancel"), payload{}, discard)
}

func (b fileBatches) Results(ctx context.Context, batch Batch, shape func(string) (BatchShape, bool), each func(string, Reply) error) error {
	read := func(fileID string) (int, error) {
		if fileID == "" {
			return 0, nil
		}
		return readResults[fileResult](ctx, b.Client, "/files/"+fileID+"/content", shape, each)
	}
	answers, err := read(batch.OutputFileID)
	if err != nil {
		return err
	}
	failures, err := read(batch.ErrorFileID)
	return cmp.Or(err, batch.checkResults(answers+failures, answers))
}

func (b fileBatches) DeleteFile(ctx context.Context, fileID string) error {
	if fileID == "" {
		return nil
	}
	if err := b.batchCall(ctx, http.MethodDelete, b.atResource("/files/"+fileID), payload{}, discard); !hasStatus(err, http.StatusNotFound) {
		return err
	}
	return nil
}

func (b fileBatches) FindUploads(ctx context.Context, tag string) ([]string, error) {
	var ids []string
	err := eachListed(ctx, b.Client, "/files", "after", url.Values{"purpose": {"batch"}}, func(file *wireFile) (string, bool) {
		if file.Filename == uploadName(tag) {
			ids = append(ids, file.ID)
		}
		return file.ID, true
	})
	return ids, err
}

type fileBatch struct {
	ID           string         `json:"id"`
	Status       string         `json:"status"`
	InputFileID  string         `json:"input_file_id"`
	OutputFileID string         `json:"output_file_id"`
	ErrorFileID  string         `json:"error_file_id"`
	Created      wireTime       `json:"created_at"`
	Metadata     jsontext.Value `json:"metadata"`
	Errors       jsontext.Value `json:"errors"`
	Counts       struct {
		Total     count `json:"total"`
		Completed count `json:"completed"`
		Failed    count `json:"failed"`
	} `json:"request_counts"`
}

func (w fileBatch) batch(c *Client) Batch {
	status := strings.ToLower(w.Status)
	batch := Batch{
		ID: w.ID, Tag: parseObject(w.Metadata).text(tagName), InputFileID: w.InputFileID, Created: w.Created.Time,
		Ended:      slices.Contains([]string{"completed", "failed", "expired", "cancelled", "canceled"}, status),
		Cancelling: status == "cancelling" || status == "canceling",
		Total:      int(w.Counts.Total), Finished: int(w.Counts.Completed + w.Counts.Failed), Failed: int(w.Counts.Failed),
		OutputFileID: w.OutputFileID, ErrorFileID: w.ErrorFileID,
	}
	if status != "failed" {
		return batch
	}
	batch.Failure = &record.Failure{Kind: record.ServerError, Message: "the provider failed the batch, and gave no reason"}
	if causes := present(parseObject(w.Errors).get("data")); causes != nil {
		cause := parseRefusal(http.StatusBadRequest, causes)
		batch.Failure = cause.judge().Failure
		batch.OverQueueLimit = cause.hasCode("token_limit_exceeded", "request_limit_exceeded")
		if stated := queueLimitInProse().FindStringSubmatch(cause.prose); stated != nil {
			batch.QueueLimit = figureIn(stated[1])
		}
		c.secrets.scrubFailure(batch.Failure)
	}
	return batch
}

var queueLimitInProse = lazyPattern(`limit: (\d[\d,]{0,17}) enqueued tokens`)

type fileResult struct {
	CustomID string `json:"custom_id"`
	Response struct {
		Status    count          `json:"status_code"`
		RequestID string         `json:"request_id"`
		Body      jsontext.Value `json:"body"`
	} `json:"response"`
	Error jsontext.Value `json:"error"`
}

func (r fileResult) customID() string { return r.CustomID }

func (r fileResult) reply(c *Client, shape BatchShape) (reply Reply) {
	status, body := int(r.Response.Status), present(r.Response.Body)
	if isError(r.Error) {
		body = r.Error
	}
	switch {
	case isError(r.Error) && parseRefusal(status, body).hasCode("batch_expired", "batch_cancelled", "batch_canceled"):
		return unfinished()
	case status >= http.StatusMultipleChoices:
		reply = parseRefusal(status, body).judge()
		reply.Failure.HTTPStatus = status
	case isError(r.Error):
		reply = judgeError(body)
	default:
		reply = c.readReply(bytes.NewReader(body), shape)
	}
	c.setRequestID(&reply, r.Response.RequestID)
	return reply
}
