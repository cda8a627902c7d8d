package provider

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/throttle"
)

// A refusal is what could be gathered from an error in any provider's shape.
type refusal struct {
	status   int
	header   http.Header
	readings []throttle.Reading

	message, requestID string
	// codes are its structured names for the cause: type, code, status, reason and the like.
	codes []string
	// prose is every message in it, in lower case, with those of the servers behind a relay.
	prose string
	// innerStatus is a status that the body states, as one inside a 200 may.
	innerStatus int
	retryDelay  time.Duration
	quotaIDs    string
	// passedOn are the headers that OpenRouter repeats in the body.
	passedOn http.Header
}

// deepestError bounds the errors within errors that are read.
const deepestError = 12

func parseRefusal(status int, body []byte) *refusal {
	r := &refusal{status: status}
	if value := jsontext.Value(body); value.IsValid(lenient) {
		r.gather(bytes.TrimSpace(value), deepestError)
	}
	if r.message == "" {
		r.addMessage(plainText(body))
	}
	r.message = cmp.Or(r.message, strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))))
	return r
}

func (r *refusal) gather(value jsontext.Value, depth int) {
	if depth == 0 || len(value) == 0 {
		return
	}
	if text := unquote(value); strings.HasPrefix(text, "{") && jsontext.Value(text).IsValid(lenient) {
		r.gather(jsontext.Value(text), depth-1)
	} else {
		r.addMessage(text)
	}
	for _, element := range parseArray(value) {
		r.gather(element, depth-1)
	}
	members := parseObject(value)
	for _, name := range []string{"error", "message", "detail", "details", "violations", "metadata", "raw", "innererror"} {
		r.gather(members.get(name), depth-1)
	}
	for _, member := range members {
		r.gatherMember(member, members)
	}
}

func (r *refusal) gatherMember(member record.Param, siblings object) {
	switch text := unquote(member.Value); member.Name {
	case "type", "code", "status", "reason", "error_code", "error_type", "limit_source":
		if status := number(member.Value); status >= 400 && status < 600 {
			r.innerStatus = cmp.Or(r.innerStatus, int(status))
		}
		r.codes = append(r.codes, strings.ToLower(cmp.Or(text, string(member.Value))))
	case "msg": // a validation error, whose loc names the field at fault
		r.addMessage(strings.TrimSpace(text + " " + string(siblings.get("loc"))))
	case "reasons", "flagged_input":
		r.codes = append(r.codes, "moderation")
	case "request_id":
		r.requestID = text
	case "retryDelay":
		r.retryDelay, _ = time.ParseDuration(text)
	case "quotaId":
		r.quotaIDs += text + " "
	case "headers":
		r.passedOn = http.Header{}
		for _, field := range parseObject(member.Value) {
			r.passedOn.Set(field.Name, cmp.Or(unquote(field.Value), string(field.Value)))
		}
	}
}

func (r *refusal) addMessage(text string) {
	if text = strings.TrimSpace(text); text == "" || len(r.message) > maxErrorBytes || strings.Contains(r.message, text) {
		return
	}
	r.message = strings.TrimPrefix(r.message+": "+text, ": ")
	r.prose += strings.ToLower(text) + "\n"
}

func (r *refusal) hasCode(codes ...string) bool {
	return slices.ContainsFunc(r.codes, func(code string) bool { return slices.Contains(codes, code) })
}

func (r *refusal) names(phrases ...string) bool { return containsAny(r.prose, phrases...) }

var markup = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)<head\b.*?</head>|<script\b.*?</script>|<style\b.*?</style>|<[^>]*>`)
})

// plainText returns the words of a body that is not JSON, such as a proxy's error page.
func plainText(body []byte) string {
	text := strings.TrimSpace(string(body[:min(len(body), maxErrorBytes)]))
	if strings.HasPrefix(text, "<") {
		text = html.UnescapeString(markup().ReplaceAllString(text, " "))
	}
	return strings.Join(strings.Fields(text), " ")
}

// isError reports whether a reply's "error" member holds one. Some servers always send an empty one.
func isError(value jsontext.Value) bool {
	return unquote(value) != "" || slices.ContainsFunc(parseObject(value), func(member record.Param) bool {
		return !slices.Contains([]string{"null", `""`, "0"}, string(member.Value))
	})
}

// errorInSuccess judges a 200 by the error in its body, if it holds one.
func errorInSuccess(body []byte) (Reply, bool) {
	value := jsontext.Value(body)
	if elements := parseArray(value); len(elements) > 0 {
		value = elements[0]
	}
	members := parseObject(value)
	if !isError(members.get("error")) && members.text("object") != "error" && members.text("type") != "error" {
		return Reply{}, false
	}
	return judgeError(body), true
}

// judgeError judges an error that came with no status of its own.
func judgeError(body []byte) Reply {
	r := parseRefusal(http.StatusOK, body)
	r.status = cmp.Or(r.innerStatus, r.impliedStatus())
	return r.judge()
}

func (r *refusal) impliedStatus() int {
	switch {
	case r.hasCode("rate_limit_error", "rate_limit_exceeded", "resource_exhausted", "slow_down", "too_many_requests"):
		return http.StatusTooManyRequests
	case r.hasCode("overloaded_error", "server_is_overloaded", "unavailable", "unavailable_error"):
		return http.StatusServiceUnavailable
	case r.hasCode("permission_error", "permission_denied"):
		return http.StatusForbidden
	case r.hasCode("not_found_error"):
		return http.StatusNotFound
	case r.hasCode("request_too_large"):
		return http.StatusRequestEntityTooLarge
	case r.hasCode("invalid_argument", "bad_request") || slices.ContainsFunc(r.codes, func(code string) bool { return strings.HasPrefix(code, "invalid_") }):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// failedMidway judges an answer that ended in an error after the work had begun.
// If another try would end the same way, what was paid for is kept, as a refusal is.
func failedMidway(cause jsontext.Value, partial record.Answer) Reply {
	reply := failed(Retry, record.ServerError, "the model failed while it was answering")
	if isError(cause) {
		reply = judgeError(cause)
	}
	reply.Usage, reply.MaybeBilled = partial.Usage, partial.Usage != record.Usage{} || partial.Text != ""
	if reply.Verdict != FailRow || !reply.MaybeBilled {
		return reply
	}
	partial.Status, partial.Error, partial.Billed = record.Error, reply.Failure, true
	return Reply{Answers: []record.Answer{partial}, Usage: partial.Usage}
}
