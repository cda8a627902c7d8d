package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/io/record"
)

const (
	maxReplyBytes = 64 << 20
	maxErrorBytes = 64 << 10
	maxRedirects  = 5
)

// A payload is a request's body, which can be read more than once.
type payload struct {
	open        func() io.Reader // nil for no body
	size        int64
	contentType string // empty for JSON
}

func bytesPayload(body []byte) payload {
	return payload{open: func() io.Reader { return bytes.NewReader(body) }, size: int64(len(body))}
}

// exchange sends one request, has read make sense of a success, and judges anything else.
func (c *Client) exchange(ctx context.Context, method string, target *url.URL, body payload, read func(io.Reader) Reply) Reply {
	response, failure := c.send(ctx, method, target, body)
	if response == nil {
		c.secrets.scrub(&failure)
		return failure
	}
	defer response.Body.Close()
	now := time.Now()
	readings := c.readLimits(response.Header, now)
	source := &watchedReader{source: response.Body}
	var reply Reply
	if response.StatusCode/100 == 2 {
		if reply = read(source); source.err != nil && reply.Verdict != Answered {
			reply = brokenExchange(ctx, source.err, true)
		}
	} else {
		text, _ := io.ReadAll(io.LimitReader(source, maxErrorBytes)) // the status is enough to go by
		refusal := parseRefusal(response.StatusCode, text)
		refusal.header, refusal.readings = response.Header, readings
		if reply = refusal.judge(); response.StatusCode == http.StatusNotFound && !refusal.names("model") {
			reply.Failure.Message += "; check the address, " + public(target)
		}
	}
	reply.Readings = append(readings, reply.Readings...)
	if reply.Failure != nil {
		reply.Failure.HTTPStatus = response.StatusCode
		c.secrets.scrubFailure(reply.Failure)
		if reply.Failure.Kind != record.DailyQuota {
			reply.RetryAfter = cmp.Or(backoff.RetryAfter(response.Header, now), reply.RetryAfter)
		}
	}
	c.setRequestID(&reply, cmp.Or(response.Header.Get("X-Request-Id"), response.Header.Get("Request-Id"), response.Header.Get("Apim-Request-Id")))
	return reply
}

func (c *Client) setRequestID(reply *Reply, id string) {
	if reply.Failure != nil {
		reply.Failure.RequestID = c.secrets.fromMessage(cmp.Or(id, reply.Failure.RequestID), longestID)
		return
	}
	id = c.secrets.fromMessage(id, longestID)
	for i := range reply.Answers {
		if reply.Answers[i].RequestID = id; reply.Answers[i].Error != nil {
			reply.Answers[i].Error.RequestID = id
		}
	}
}

// send returns a response, or else the reply that says why there is none.
// It follows only the redirects that keep both the host and the request.
func (c *Client) send(ctx context.Context, method string, target *url.URL, body payload) (*http.Response, Reply) {
	for redirects := 0; ; redirects++ {
		try := &attempt{body: body, resetsBefore: protocolResets.Load()}
		response, err := c.transport.RoundTrip(try.request(ctx, method, target, c.header.Clone()))
		if err != nil {
			return nil, brokenExchange(ctx, err, !try.connecting.Load() && !isDialError(err))
		}
		status := response.StatusCode
		if status/100 != 3 {
			return response, Reply{}
		}
		response.Body.Close()
		next, err := target.Parse(response.Header.Get("Location"))
		if err != nil {
			next = target
		}
		keepsRequest := method == http.MethodGet || status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
		if !keepsRequest || redirects == maxRedirects || next.Scheme != target.Scheme || next.Host != target.Host {
			reply := failed(Stop, record.UnknownModel, fmt.Sprintf(
				"the server redirects to %s, which was not followed, so that no key or prompt goes astray; if you trust that address, give it as --base-url", public(next)))
			reply.Failure.HTTPStatus = status
			return nil, reply
		}
		target = next
	}
}

// An attempt follows one request through net/http.
type attempt struct {
	body         payload
	trace        httptrace.ClientTrace
	connecting   atomic.Bool // it has no connection yet, so nothing was sent
	resetsBefore int64
}

func (a *attempt) request(ctx context.Context, method string, target *url.URL, header http.Header) *http.Request {
	a.trace.GetConn = func(string) { a.connecting.Store(true) }
	a.trace.GotConn = func(httptrace.GotConnInfo) { a.connecting.Store(false) }
	request := http.Request{
		Method: method, URL: target, Host: cmp.Or(header.Get("Host"), target.Host), Header: header,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Body: http.NoBody,
	}
	if a.body.open != nil {
		request.Body, request.GetBody, request.ContentLength = io.NopCloser(a.body.open()), a.rewind, a.body.size
	}
	if a.body.contentType != "" {
		header.Set("Content-Type", a.body.contentType)
	}
	return request.WithContext(httptrace.WithClientTrace(ctx, &a.trace))
}

// rewind lets net/http send again a request that the server never took up, as after GOAWAY.
// It cannot see why it is asked, so it refuses if any stream was reset while this one was open.
func (a *attempt) rewind() (io.ReadCloser, error) {
	if protocolResets.Load() != a.resetsBefore {
		return nil, errors.New("the server reset the stream with PROTOCOL_ERROR")
	}
	return io.NopCloser(a.body.open()), nil
}

func isDialError(err error) bool {
	operation, ok := errors.AsType[*net.OpError](err)
	_, isDNS := errors.AsType[*net.DNSError](err)
	return isDNS || ok && operation.Op == "dial" || errors.Is(err, syscall.ECONNREFUSED)
}

// brokenExchange judges a request that got no whole reply.
func brokenExchange(ctx context.Context, err error, sent bool) Reply {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // without the URL's query
	}
	network, isNetwork := errors.AsType[net.Error](err)
	reply := failed(Retry, record.Connection, "the connection broke before the answer was complete: "+err.Error())
	switch {
	case errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE):
		reply.Failure.Message, reply.Trouble = "cannot connect: too many open files; raise the limit with ulimit -n", OutOfFiles
	case !sent:
		reply.Failure.Message, reply.Trouble = "cannot connect: "+err.Error(), Unreachable
	case errors.Is(ctx.Err(), context.DeadlineExceeded) || isNetwork && network.Timeout():
		reply.Failure.Kind, reply.Failure.Message = record.Timeout, "no answer came in time; if the model needs longer, raise --timeout"
	}
	reply.MaybeBilled = reply.Trouble == 0
	return reply
}

// A watchedReader remembers an error, so that a broken connection is not taken for a malformed reply.
type watchedReader struct {
	source io.Reader
	err    error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readWhole lends a whole body to decode, which must not keep it.
func readWhole(body io.Reader, decode func(text []byte) Reply) Reply {
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Reset(); buffer.Cap() <= 1<<20 {
			buffers.Put(buffer)
		}
	}()
	if _, err := buffer.ReadFrom(io.LimitReader(body, maxReplyBytes+1)); err != nil {
		return unreadable(err.Error())
	}
	if buffer.Len() > maxReplyBytes {
		reply := unreadable(fmt.Sprintf("the server's reply is over %d MB", maxReplyBytes>>20))
		reply.Verdict = FailRow
		return reply
	}
	return decode(buffer.Bytes())
}
