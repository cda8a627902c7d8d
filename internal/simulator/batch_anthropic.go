package simulator

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

type createMessageBatchRequest struct {
	Requests []struct {
		CustomID string         `json:"custom_id"`
		Params   jsontext.Value `json:"params"`
	} `json:"requests"`
}

func (s *Server) createMessageBatch(r *Request) *response {
	body, refused := decode[createMessageBatchRequest](r.Body)
	switch {
	case refused != nil:
		return refused.to(r)
	case len(body.Requests) == 0:
		return invalid("requests: List should have at least 1 item").to(r)
	case exceeds(len(body.Requests), s.config.Batches.MaxLines):
		return invalid("requests: List should have at most %d items", s.config.Batches.MaxLines).to(r)
	}
	b := &batch{ID: newID("msgbatch_"), Anthropic: true}
	seen := map[string]bool{}
	for i, request := range body.Requests {
		if seen[request.CustomID] || !isCustomID(request.CustomID) {
			return invalid("requests.%d.custom_id: must be unique, and match ^[a-zA-Z0-9_-]{1,64}$", i).to(r)
		}
		seen[request.CustomID] = true
		b.Lines = append(b.Lines, s.rehearse(r, Messages, request.CustomID, request.Params))
	}
	return s.withStore(r, func() (*response, error) {
		if s.overQueue(b) {
			return refuse(http.StatusTooManyRequests, "", "This batch would exceed the limit of your processing queue.").to(r), nil
		}
		if err := s.start(r, b); err != nil {
			return nil, err
		}
		return showBatch(r, b), nil
	})
}

func isCustomID(id string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return id != "" && len(id) <= 64 && strings.Trim(id, allowed) == ""
}

type messageBatch struct {
	ID               string `json:"id"`
	Type             string `json:"type"`
	ProcessingStatus string `json:"processing_status"`
	// RequestCounts has every line as processing until the batch has ended.
	RequestCounts     map[string]int `json:"request_counts"`
	CreatedAt         time.Time      `json:"created_at"`
	ExpiresAt         time.Time      `json:"expires_at"`
	CancelInitiatedAt *time.Time     `json:"cancel_initiated_at"`
	EndedAt           *time.Time     `json:"ended_at"`
	ArchivedAt        *time.Time     `json:"archived_at"`
	ResultsURL        *string        `json:"results_url"`
}

func (b *batch) asMessageBatch(r *Request) messageBatch {
	shown := messageBatch{
		ID: b.ID, Type: "message_batch", ProcessingStatus: "in_progress",
		RequestCounts: map[string]int{"processing": len(b.Lines), "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0},
		CreatedAt:     b.Created.UTC(), ExpiresAt: b.expires().UTC(), CancelInitiatedAt: orNull(b.Cancelled.UTC()),
	}
	if !b.Cancelled.IsZero() {
		shown.ProcessingStatus = "canceling"
	}
	if end, _ := b.ending(); b.Closed {
		shown.ProcessingStatus, shown.EndedAt, shown.ResultsURL = "ended", new(end.UTC()), new(resultsURL(r.HTTP, b.ID))
		shown.RequestCounts["processing"] = 0
		for i := range b.Lines {
			shown.RequestCounts[b.outcome(i)]++
		}
	}
	return shown
}

func resultsURL(request *http.Request, id string) string {
	base, _, _ := strings.Cut(request.URL.Path, "/messages/batches")
	address := url.URL{
		Scheme: cmp.Or(request.URL.Scheme, "http"),
		Host:   cmp.Or(request.URL.Host, request.Host),
		Path:   base + "/messages/batches/" + id + "/results",
	}
	if request.TLS != nil {
		address.Scheme = "https"
	}
	return address.String()
}

// outcome names how a line of an ended batch went. Anthropic has no failed batch: there, every line errors.
func (b *batch) outcome(i int) string {
	switch _, final := b.ending(); {
	case i < b.Done && b.Lines[i].Status == http.StatusOK:
		return "succeeded"
	case i < b.Done || final == failed:
		return "errored"
	case final == cancelled:
		return "canceled"
	default:
		return "expired"
	}
}

type messageResult struct {
	CustomID string `json:"custom_id"`
	Result   struct {
		Type    string         `json:"type"`
		Message jsontext.Value `json:"message,omitzero"`
		Error   jsontext.Value `json:"error,omitzero"`
	} `json:"result"`
}

func messageResults(r *Request, b *batch) *response {
	if !b.Closed {
		return refuse(http.StatusNotFound, "", "Batch %s has no results until it has ended.", b.ID).to(r)
	}
	var content []byte
	for i, line := range b.Lines {
		out := messageResult{CustomID: line.CustomID}
		switch out.Result.Type = b.outcome(i); {
		case out.Result.Type == "succeeded":
			out.Result.Message = line.Reply
		case i < b.Done:
			out.Result.Error = line.Reply
		case out.Result.Type == "errored":
			out.Result.Error = serverError().to(r).body
		}
		content = append(append(content, encode(out)...), '\n')
	}
	return rawResponse(http.StatusOK, "application/x-jsonl", content)
}
