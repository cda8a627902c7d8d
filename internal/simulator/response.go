package simulator

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A response is a reply on its way out, over a socket or in-process.
type response struct {
	status int
	header http.Header
	body   []byte
	// broken is Unreachable, Reset or TruncatedBody, if the reply is not to arrive whole.
	broken Fault
	// billed marks a reply that holds an answer.
	billed bool
}

func rawResponse(status int, contentType string, body []byte) *response {
	return &response{status: status, header: http.Header{"Content-Type": {contentType}}, body: body}
}

func jsonResponse[T any](status int, body T) *response {
	return rawResponse(status, "application/json", encode(body))
}

// encode is for the package's own wire types, which always have an encoding.
func encode[T any](value T) []byte {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		panic(fmt.Sprintf("simulator: encoding %T: %v", value, err))
	}
	return data
}

// A refusal is an error as a provider reports it.
type refusal struct {
	status  int
	code    string
	message string
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status, code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "", format, args...)
}

type errorBody struct {
	Type  string      `json:"type,omitzero"`
	Error errorDetail `json:"error"`
}

type errorDetail struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    string `json:"code,omitzero"`
}

// to words the refusal in the dialect of a request.
func (f *refusal) to(r *Request) *response {
	if r.anthropic {
		return jsonResponse(f.status, errorBody{"error", errorDetail{Message: f.message, Type: anthropicErrorType(f.status)}})
	}
	return jsonResponse(f.status, errorBody{Error: errorDetail{f.message, openAIErrorType(f.status), f.code}})
}

func openAIErrorType(status int) string {
	switch {
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case status >= http.StatusInternalServerError:
		return "server_error"
	default:
		return "invalid_request_error"
	}
}

func anthropicErrorType(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusNotFound:
		return "not_found_error"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	case http.StatusServiceUnavailable:
		return "overloaded_error"
	case http.StatusInternalServerError:
		return "api_error"
	default:
		return "invalid_request_error"
	}
}
