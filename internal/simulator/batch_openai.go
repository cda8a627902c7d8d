package simulator

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

type createBatchRequest struct {
	InputFileID      string            `json:"input_file_id"`
	Endpoint         string            `json:"endpoint"`
	CompletionWindow string            `json:"completion_window"`
	Metadata         map[string]string `json:"metadata"`
}

func (s *Server) createBatch(r *Request) *response {
	body, refused := decode[createBatchRequest](r.Body)
	call := route(&http.Request{Method: http.MethodPost, URL: &url.URL{Path: body.Endpoint}}).Call
	switch {
	case refused != nil:
		return refused.to(r)
	case !call.isForModel() || call == Messages:
		return invalid("'%s' is not an endpoint that takes batches.", body.Endpoint).to(r)
	case body.CompletionWindow != "24h":
		return invalid("'completion_window' must be '24h'.").to(r)
	}
	input := s.withStore(r, func() (*response, error) {
		return s.onFiles(&Request{Call: FetchResults, id: body.InputFileID})
	})
	if input.status != http.StatusOK {
		return input
	}

	b := &batch{ID: newID("batch_"), Endpoint: body.Endpoint, Metadata: body.Metadata, InputFile: body.InputFileID}
	b.Lines, b.Failure = s.rehearseFile(r, call, body.Endpoint, input.body)
	return s.withStore(r, func() (*response, error) {
		if b.Failure == nil && s.overQueue(b) {
			b.Failure = failure("token_limit_exceeded", "Enqueued token limit reached. Limit: %d enqueued tokens. "+
				"Please try again once some in_progress batches have been completed.", s.config.Batches.QueuedTokens)
		}
		if err := s.start(r, b); err != nil {
			return nil, err
		}
		// However soon it ends, a batch is first seen before it has begun.
		shown := b.asOpenAI()
		shown.Status, shown.InProgressAt = validating, 0
		return jsonResponse(http.StatusOK, shown), nil
	})
}

func failure(code, format string, args ...any) *batchError {
	return &batchError{Code: code, Message: fmt.Sprintf(format, args...)}
}

type inputLine struct {
	CustomID string         `json:"custom_id"`
	Method   string         `json:"method"`
	URL      string         `json:"url"`
	Body     jsontext.Value `json:"body"`
}

// rehearseFile returns a batch's lines, or the fault in its file that fails all of it.
func (s *Server) rehearseFile(r *Request, call Call, endpoint string, content []byte) ([]line, *batchError) {
	var lines []line
	var model string
	seen := map[string]bool{}
	for text := range bytes.Lines(content) {
		in, unreadable := decode[inputLine](text)
		named, _ := decode[sampling](in.Body) // a bad body fails its own line only
		switch number := len(lines) + 1; {
		case unreadable != nil:
			return nil, failure("invalid_json_line", "Line %d is not a JSON object.", number)
		case in.CustomID == "" || seen[in.CustomID]:
			return nil, failure("duplicate_custom_id", "Line %d has no custom_id of its own.", number)
		case in.Method != http.MethodPost || in.URL != endpoint && in.URL != "/v1"+endpoint: // an order to Azure leaves out the /v1
			return nil, failure("mismatched_endpoint", "Line %d is not a POST to %s.", number, endpoint)
		case number > 1 && named.Model != model:
			return nil, failure("mismatched_model", "Line %d names another model than the first.", number)
		case exceeds(number, s.config.Batches.MaxLines):
			return nil, failure("request_limit_exceeded", "A batch may hold at most %d requests.", s.config.Batches.MaxLines)
		}
		seen[in.CustomID], model = true, named.Model
		lines = append(lines, s.rehearse(r, call, in.CustomID, in.Body))
	}
	return lines, nil
}

type batchObject struct {
	ID               string            `json:"id"`
	Object           string            `json:"object"`
	Endpoint         string            `json:"endpoint"`
	CompletionWindow string            `json:"completion_window"`
	Status           phase             `json:"status"`
	Errors           *page[batchError] `json:"errors"`
	InputFileID      string            `json:"input_file_id"`
	OutputFileID     *string           `json:"output_file_id"`
	ErrorFileID      *string           `json:"error_file_id"`
	Metadata         map[string]string `json:"metadata"`
	RequestCounts    struct {
		Total     int `json:"total"`
		Completed int `json:"completed"`
		Failed    int `json:"failed"`
	} `json:"request_counts"`
	CreatedAt    int64 `json:"created_at"`
	ExpiresAt    int64 `json:"expires_at"`
	InProgressAt int64 `json:"in_progress_at,omitzero"`
	CancellingAt int64 `json:"cancelling_at,omitzero"`
	// Ended holds completed_at, or the like for another ending.
	Ended map[string]int64 `json:",embed"`
}

type batchError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (b *batch) asOpenAI() batchObject {
	now := time.Now()
	shown := batchObject{
		ID: b.ID, Object: "batch", Endpoint: b.Endpoint, CompletionWindow: "24h", Status: b.phase(now),
		InputFileID: b.InputFile, OutputFileID: orNull(b.OutputFile), ErrorFileID: orNull(b.ErrorFile),
		Metadata: b.Metadata, CreatedAt: b.Created.Unix(), ExpiresAt: b.expires().Unix(),
	}
	if b.Failure == nil && !now.Before(b.begins()) {
		shown.InProgressAt, shown.RequestCounts.Total = b.begins().Unix(), len(b.Lines)
		shown.RequestCounts.Completed, shown.RequestCounts.Failed = b.tally()
	}
	if !b.Cancelled.IsZero() {
		shown.CancellingAt = b.Cancelled.Unix()
	}
	if end, final := b.ending(); b.Closed {
		shown.Ended = map[string]int64{string(final) + "_at": end.Unix()}
	}
	if shown.Status == failed {
		shown.Errors = &page[batchError]{Object: "list", Data: []batchError{*b.Failure}}
	}
	return shown
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

type resultLine struct {
	ID       string          `json:"id"`
	CustomID string          `json:"custom_id"`
	Response *resultResponse `json:"response"`
	Error    *batchError     `json:"error"`
}

type resultResponse struct {
	StatusCode int            `json:"status_code"`
	RequestID  string         `json:"request_id"`
	Body       jsontext.Value `json:"body"`
}

// writeResultFiles puts a batch's successes in one file, and its other lines in a second.
func (s *Server) writeResultFiles(b *batch) (err error) {
	_, final := b.ending()
	if b.Failure != nil {
		return nil
	}
	var good, bad []byte
	for i, line := range b.Lines {
		result, into := resultLine{ID: fmt.Sprint("batch_req_", i), CustomID: line.CustomID}, &bad
		if i < b.Done {
			result.Response = &resultResponse{line.Status, fmt.Sprint("req_simulated_line_", i), line.Reply}
		} else {
			result.Error = failure("batch_"+string(final), "This request was not executed before the batch was %s.", final)
		}
		if i < b.Done && line.Status == http.StatusOK {
			into = &good
		}
		*into = append(append(*into, encode(result)...), '\n')
	}
	if b.OutputFile, err = s.addResultFile(b.ID+"_output.jsonl", good); err != nil {
		return err
	}
	b.ErrorFile, err = s.addResultFile(b.ID+"_error.jsonl", bad)
	return err
}

func (s *Server) addResultFile(name string, content []byte) (id string, err error) {
	if len(content) == 0 {
		return "", nil
	}
	f, err := s.batches.addFile(name, resultPurpose, content)
	if err != nil {
		return "", err
	}
	return f.ID, nil
}
