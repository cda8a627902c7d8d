package provider

import (
	"crypto/tls"
	"math"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
)

// protocolResets counts the HTTP/2 streams that a server ended with PROTOCOL_ERROR. net/http
// sends such a request again by itself, though it may have been billed: see attempt.rewind.
var protocolResets atomic.Int64

// NewTransport returns a transport for thousands of requests in flight to a few hosts.
// It honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
func NewTransport() *http.Transport {
	// Keep-alives stop a NAT from dropping a connection that is silent while a model thinks.
	dialer := &net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dialer.DialContext,
		TLSClientConfig:     &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		TLSHandshakeTimeout: 20 * time.Second,
		// The runner bounds the requests in flight, and so the connections.
		MaxIdleConnsPerHost: math.MaxInt,
		// Many servers close an idle connection after five seconds. A request that crosses
		// that close fails with no way to tell whether it was billed, so we close first.
		IdleConnTimeout:        4 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
	}
	// This fails only if it is done twice.
	//nolint:staticcheck // the replacement, HTTP2Config.CountError, is not told of resets in Go 1.26
	if h2, err := http2.ConfigureTransports(transport); err == nil {
		h2.ReadIdleTimeout, h2.PingTimeout = time.Minute, 30*time.Second
		h2.CountError = func(kind string) {
			if kind == "recv_rststream_PROTOCOL_ERROR" {
				protocolResets.Add(1)
			}
		}
	}
	return transport
}
