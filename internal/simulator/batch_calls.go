package simulator

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
)

// batchCall serves the calls on files and batches.
func (s *Server) batchCall(r *Request) *response {
	switch {
	case r.Call == UploadFile:
		return s.upload(r)
	case r.Call == CreateBatch && r.anthropic:
		return s.createMessageBatch(r)
	case r.Call == CreateBatch:
		return s.createBatch(r)
	case r.Call == ListBatches:
		return s.withStore(r, func() (*response, error) { return s.listBatches(r), nil })
	case r.Call == GetBatch || r.Call == CancelBatch || r.anthropic:
		return s.withStore(r, func() (*response, error) { return s.onBatch(r) })
	default:
		return s.withStore(r, func() (*response, error) { return s.onFiles(r) })
	}
}

// withStore runs a call alone, on files and batches that are up to date. No hook may run inside it.
func (s *Server) withStore(r *Request, call func() (*response, error)) *response {
	s.batches.mu.Lock()
	defer s.batches.mu.Unlock()
	var out *response
	err := s.batches.load()
	if err == nil {
		err = s.advanceBatches()
	}
	if err == nil {
		out, err = call()
	}
	if err != nil {
		return refuse(http.StatusInternalServerError, "server_error", "The simulator cannot keep its batches: %v", err).to(r)
	}
	return out
}

func (s *Server) onBatch(r *Request) (*response, error) {
	i := slices.IndexFunc(s.batches.all, func(b *batch) bool { return b.ID == r.id && b.Anthropic == r.anthropic })
	if i < 0 {
		return refuse(http.StatusNotFound, "", "No batch found with id '%s'.", r.id).to(r), nil
	}
	b := s.batches.all[i]
	switch {
	case r.Call == FetchResults:
		return messageResults(r, b), nil
	case r.Call == CancelBatch && b.Closed && r.anthropic:
		return invalid("Batch %s cannot be canceled, as it has already ended.", b.ID).to(r), nil
	case r.Call == CancelBatch && b.Closed:
		_, final := b.ending()
		return refuse(http.StatusConflict, "", "Cannot cancel a batch with status '%s'.", final).to(r), nil
	case r.Call == CancelBatch:
		if err := s.cancel(b); err != nil {
			return nil, err
		}
	}
	return showBatch(r, b), nil
}

func showBatch(r *Request, b *batch) *response {
	if r.anthropic {
		return jsonResponse(http.StatusOK, b.asMessageBatch(r))
	}
	return jsonResponse(http.StatusOK, b.asOpenAI())
}

func (s *Server) listBatches(r *Request) *response {
	own := slices.DeleteFunc(slices.Clone(s.batches.all), func(b *batch) bool { return b.Anthropic != r.anthropic })
	id := func(b *batch) string { return b.ID }
	if r.anthropic {
		return listPage(r, own, id, func(b *batch) messageBatch { return b.asMessageBatch(r) })
	}
	return listPage(r, own, id, (*batch).asOpenAI)
}

type page[T any] struct {
	Object  string `json:"object"`
	Data    []T    `json:"data"`
	FirstID string `json:"first_id,omitzero"`
	LastID  string `json:"last_id,omitzero"`
	HasMore bool   `json:"has_more"`
}

// listPage lists things newest first, from where the request's query says.
func listPage[T, Shown any](r *Request, oldestFirst []T, id func(T) string, show func(T) Shown) *response {
	query := r.HTTP.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "20"))
	if err != nil || limit < 1 {
		return invalid("'limit' must be a whole number above zero.").to(r)
	}
	end := len(oldestFirst)
	if after := cmp.Or(query.Get("after"), query.Get("after_id")); after != "" {
		if end = slices.IndexFunc(oldestFirst, func(thing T) bool { return id(thing) == after }); end < 0 {
			return invalid("Nothing has the id '%s'.", after).to(r)
		}
	}
	list := page[Shown]{Object: "list", HasMore: end > limit}
	for _, thing := range slices.Backward(oldestFirst[max(0, end-limit):end]) {
		list.Data = append(list.Data, show(thing))
		list.FirstID, list.LastID = cmp.Or(list.FirstID, id(thing)), id(thing)
	}
	return jsonResponse(http.StatusOK, list)
}
