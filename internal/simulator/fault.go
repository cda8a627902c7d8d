package simulator

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A Fault is a way for a request to go wrong. Only TruncatedBody is billed.
type Fault int

// The faults.
const (
	ServerError   Fault = iota + 1 // 500
	BadGateway                     // 502, as a proxy's HTML page
	Unavailable                    // 503
	ErrorIn200                     // a server error in the body of a success
	Unreachable                    // the connection is refused
	Reset                          // the connection breaks before any work is done
	TruncatedBody                  // the work is done, and the reply breaks off halfway
	Hang                           // no reply until the client gives up
)

// An Outage is a time in which every request meets the same fault.
type Outage struct {
	// Start counts from New.
	Start, Length time.Duration
	// Fault is Unavailable if it is not set.
	Fault Fault
}

// outage returns the fault of the outage that is going on, or 0.
func (s *Server) outage() Fault {
	elapsed := time.Since(s.started)
	i := slices.IndexFunc(s.config.Outages, func(o Outage) bool { return o.Start <= elapsed && elapsed-o.Start < o.Length })
	if i < 0 {
		return 0
	}
	if fault := s.config.Outages[i].Fault; fault != 0 {
		return fault
	}
	return Unavailable
}

// dice deal out faults at random.
type dice struct {
	shares map[Fault]float64
	mu     sync.Mutex
	random *rand.Rand
}

func (d *dice) roll() Fault {
	if len(d.shares) == 0 {
		return 0
	}
	d.mu.Lock()
	draw := d.random.Float64()
	d.mu.Unlock()
	for fault := ServerError; fault <= Hang; fault++ {
		if draw -= d.shares[fault]; draw < 0 {
			return fault
		}
	}
	return 0
}

const badGatewayPage = "<html>\r\n<head><title>502 Bad Gateway</title></head>\r\n<body><h1>502 Bad Gateway</h1></body>\r\n</html>\r\n"

func serverError() *refusal {
	return refuse(http.StatusInternalServerError, "server_error", "The simulated server had an error.")
}

// instead returns what the client gets in place of having its request worked on.
func (f Fault) instead(ctx context.Context, r *Request) (*response, error) {
	switch f {
	case BadGateway:
		return rawResponse(http.StatusBadGateway, "text/html", []byte(badGatewayPage)), nil
	case Unavailable:
		return refuse(http.StatusServiceUnavailable, "server_is_overloaded", "The simulated server is overloaded.").to(r), nil
	case ErrorIn200:
		out := serverError().to(r)
		out.status = http.StatusOK
		return out, nil
	case Unreachable, Reset:
		return &response{header: http.Header{}, broken: f}, nil
	case Hang:
		<-ctx.Done()
		return nil, ctx.Err()
	default:
		return serverError().to(r), nil
	}
}

// preventsWork reports whether a request that meets the fault has no effect.
func (f Fault) preventsWork() bool { return f != 0 && f != TruncatedBody }
