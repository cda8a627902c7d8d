package simulator

import (
	"net/http"
	"strings"
)

// routes match the end of a path, so that any base URL will do. A * stands for an id.
var routes = [...]struct {
	method, tail string
	call         Call
}{
	{http.MethodPost, "/chat/completions", Chat},
	{http.MethodPost, "/embeddings", Embeddings},
	{http.MethodPost, "/responses", Responses},
	{http.MethodPost, "/messages", Messages},
	{http.MethodGet, "/models", ListModels},
	{http.MethodPost, "/files", UploadFile},
	{http.MethodGet, "/files", ListFiles},
	{http.MethodGet, "/files/*", GetFile},
	{http.MethodDelete, "/files/*", DeleteFile},
	{http.MethodGet, "/files/*/content", FetchResults},
	{http.MethodPost, "/batches", CreateBatch},
	{http.MethodGet, "/batches", ListBatches},
	{http.MethodGet, "/batches/*", GetBatch},
	{http.MethodPost, "/batches/*/cancel", CancelBatch},
	{http.MethodGet, "/messages/batches/*/results", FetchResults},
}

// route leaves Call empty for a path that it does not know.
func route(request *http.Request) *Request {
	path := request.URL.Path
	r := &Request{HTTP: request, anthropic: strings.HasSuffix(path, "/messages") || strings.Contains(path, "/messages/batches")}
	for _, route := range routes {
		if id, ok := matchTail(path, route.tail); ok && route.method == request.Method {
			r.Call, r.id = route.call, id
			break
		}
	}
	return r
}

func matchTail(path, tail string) (id string, ok bool) {
	before, after, hasID := strings.Cut(tail, "*")
	if !hasID {
		return "", strings.HasSuffix(path, tail)
	}
	rest, ok := strings.CutSuffix(path, after)
	id = rest[strings.LastIndexByte(rest, '/')+1:]
	return id, ok && strings.HasSuffix(rest, before+id)
}

func (c Call) isForModel() bool {
	return c == Chat || c == Responses || c == Messages || c == Embeddings
}

// read fills in a request to a model from its body.
func (s *Server) read(r *Request) *refusal {
	switch r.Call {
	case Chat:
		return s.readChat(r)
	case Responses:
		return s.readResponses(r)
	case Messages:
		return s.readMessages(r)
	case Embeddings:
		return s.readEmbeddings(r)
	default:
		return nil
	}
}

// write encodes a model's reply.
func write(r *Request, answer Answer, usage Usage) []byte {
	switch r.Call {
	case Responses:
		return writeResponses(r, answer, usage)
	case Messages:
		return writeMessages(r, answer, usage)
	case Embeddings:
		return writeEmbeddings(r, usage)
	default:
		return writeChat(r, answer, usage)
	}
}
