package simulator

import (
	"bytes"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"testing/iotest"
)

// RoundTrip serves a request on the caller's goroutine, with no socket.
func (s *Server) RoundTrip(request *http.Request) (*http.Response, error) {
	out, err := s.serve(request)
	if err != nil {
		return nil, err
	}
	var body io.Reader = bytes.NewReader(out.body)
	switch out.broken {
	case Unreachable:
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	case Reset:
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	case TruncatedBody:
		body = io.MultiReader(bytes.NewReader(out.body[:len(out.body)/2]), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	return &http.Response{
		Status:        strconv.Itoa(out.status) + " " + http.StatusText(out.status),
		StatusCode:    out.status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        out.header,
		Body:          io.NopCloser(body),
		ContentLength: int64(len(out.body)),
		Request:       request,
	}, nil
}

// ServeHTTP serves a request that came over a socket. There, Unreachable is the same as Reset.
func (s *Server) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	out, err := s.serve(request)
	if err != nil || out.broken == Unreachable || out.broken == Reset {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), out.header)
	w.Header().Set("Content-Length", strconv.Itoa(len(out.body)))
	w.WriteHeader(out.status)
	if out.broken == TruncatedBody {
		_, _ = w.Write(out.body[:len(out.body)/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(out.body) // a client that has gone needs no reply
}

func readBody(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.Body.Close()
	const mostTrusted = 1 << 20
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(request.ContentLength, 0), mostTrusted)+bytes.MinRead))
	_, err := buffer.ReadFrom(request.Body)
	return buffer.Bytes(), err
}
