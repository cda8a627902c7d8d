package provider

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/batchllm/batchllm/io/record"
)

func realClient(t *testing.T, server *httptest.Server) *Client {
	transport := NewTransport()
	if server.TLS != nil {
		transport.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	}
	t.Cleanup(server.Close)
	t.Cleanup(transport.CloseIdleConnections)
	return newClient(t, Config{BaseURL: server.URL, Transport: transport})
}

func TestBrokenConnectionsAreNotResent(t *testing.T) {
	for _, written := range []string{"", goodChat[:20]} {
		var requests atomic.Int32
		client := realClient(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 1 {
				_, _ = io.WriteString(w, goodChat)
				return
			}
			if written != "" {
				_, _ = io.WriteString(w, written)
				w.(http.Flusher).Flush()
			}
			panic(http.ErrAbortHandler)
		})))
		client.Do(t.Context(), callOf(prompt("m", "so that the connection is reused")))
		if reply := client.Do(t.Context(), callOf(prompt("m", "hi"))); reply.Verdict != Retry || !reply.MaybeBilled || reply.Failure.Kind != record.Connection || requests.Load() != 2 {
			t.Errorf("after %q: %+v, %d requests", written, reply, requests.Load())
		}
	}
}

// resetFirstStream serves HTTP/2, but ends the very first request with an error code.
func resetFirstStream(code http2.ErrCode, requests *atomic.Int32) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.TLS = &tls.Config{NextProtos: []string{"h2"}}
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.ReadFull(conn, make([]byte, len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		for err := framer.WriteSettings(); err == nil; {
			var frame http2.Frame
			frame, err = framer.ReadFrame()
			if data, ok := frame.(*http2.DataFrame); !ok || !data.StreamEnded() {
				continue
			}
			if id := frame.Header().StreamID; requests.Add(1) == 1 {
				err = framer.WriteRSTStream(id, code)
			} else {
				const status200 = 0x88
				_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: []byte{status200}, EndHeaders: true})
				err = framer.WriteData(id, true, []byte(goodChat))
			}
		}
	}}
	server.StartTLS()
	return server
}

func TestHTTP2ResendsOnlyWhatTheServerNeverTookUp(t *testing.T) {
	for code, want := range map[http2.ErrCode]Verdict{http2.ErrCodeRefusedStream: Answered, http2.ErrCodeProtocol: Retry} {
		var requests atomic.Int32
		reply := realClient(t, resetFirstStream(code, &requests)).Do(t.Context(), callOf(prompt("m", "hi")))
		if reply.Verdict != want || reply.MaybeBilled != (want == Retry) || (requests.Load() == 1) != (want == Retry) {
			t.Errorf("%v: %+v %v after %d requests", code, reply, reply.Failure, requests.Load())
		}
	}
}

func TestRedirectsStayOnTheHost(t *testing.T) {
	for location, want := range map[string]Verdict{"/moved": Answered, "https://other.test/moved": Stop, "http://h.test/moved": Stop, "/loop": Stop} {
		client := newClient(t, Config{BaseURL: "https://h.test", Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			if body, _ := io.ReadAll(r.Body); r.URL.String() == "https://h.test/moved" && len(body) > 0 {
				return replying(200, goodChat)(r)
			} else if !strings.HasPrefix(r.URL.String(), "https://h.test/") {
				t.Errorf("a request went to %s", r.URL)
			}
			return replying(307, "", "Location: "+location)(r)
		})})
		if got := client.Do(t.Context(), callOf(prompt("m", "hi"))).Verdict; got != want {
			t.Errorf("%s: %v", location, got)
		}
	}
}

func TestRequestsThatGetNoReply(t *testing.T) {
	expired, cancel := context.WithDeadline(t.Context(), time.Time{}.Add(1))
	defer cancel()
	for _, tt := range []struct {
		err     error
		kind    record.FailureKind
		trouble Trouble
	}{
		{&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, record.Connection, Unreachable},
		{&net.DNSError{Name: "h"}, record.Connection, Unreachable},
		{&net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)}, record.Connection, OutOfFiles},
		{context.DeadlineExceeded, record.Timeout, 0},
	} {
		client := newClient(t, Config{Transport: roundTripper(func(*http.Request) (*http.Response, error) { return nil, tt.err })})
		if r := client.Do(expired, callOf(prompt("m", "hi"))); r.Verdict != Retry || r.Failure.Kind != tt.kind || r.Trouble != tt.trouble || r.MaybeBilled != (tt.trouble == 0) {
			t.Errorf("%v: %+v", tt.err, r)
		}
	}
}

func TestAnUntrustedCertificateMeansThatNothingWasSent(t *testing.T) {
	server := resetFirstStream(http2.ErrCodeNo, new(atomic.Int32))
	defer server.Close()
	reply := newClient(t, Config{BaseURL: server.URL, Transport: NewTransport()}).Do(t.Context(), callOf(prompt("m", "hi")))
	if reply.Trouble != Unreachable || reply.MaybeBilled || !strings.Contains(reply.Failure.Message, "certificate") {
		t.Errorf("%+v %v", reply, reply.Failure)
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestEndlessRepliesEnd(t *testing.T) {
	for status, call := range map[int]Call{200: packOf("a"), 201: callOf(prompt("m", "hi")), 500: callOf(prompt("m", "hi"))} {
		client := newClient(t, Config{Transport: roundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: status, Body: io.NopCloser(endless(' '))}, nil
		})})
		if reply := client.Do(t.Context(), call); reply.Failure == nil {
			t.Errorf("%d: %+v", status, reply)
		}
	}
}
