// Package simulator plays an LLM provider, for the demo and for tests.
//
// A Server speaks OpenAI's chat completions, Responses, embeddings and Batch API, and
// Anthropic's Messages and Message Batches, under any base URL. It starts no goroutine
// and reads only the time package's clock, so it runs in virtual time under testing/synctest.
// It shares no code with the client that it tests.
package simulator

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/batchllm/batchllm/internal/simulator/quota"
)

// A Server is an http.Handler, and an http.RoundTripper that needs no socket.
type Server struct {
	config   Config
	started  time.Time
	accounts accounts
	slots    *slots
	cache    promptCache
	dice     dice
	books    books
	batches  batchStore
	serial   atomic.Int64
}

// New starts a provider's clock. Under synctest, call it inside the bubble.
func New(config Config) *Server {
	ledger := Ledger{Calls: map[Call]int{}}
	if !config.NoBills {
		ledger.Billed = map[string]Bills{}
	}
	return &Server{
		config:   config,
		started:  time.Now(),
		accounts: accounts{byModel: map[string]*quota.Account{}},
		slots:    newSlots(config.Slots, config.Queue),
		cache:    promptCache{entries: map[uint64]cacheEntry{}},
		dice:     dice{shares: config.Faults, random: rand.New(rand.NewPCG(config.Seed, 0))},
		books:    books{ledger: ledger},
	}
}

// Ledger returns what the server has seen so far, with its batches brought up to the present.
func (s *Server) Ledger() Ledger {
	s.batches.mu.Lock()
	defer s.batches.mu.Unlock()
	_ = s.advanceBatches() // only saving can fail, and the next call on a batch reports that
	return s.books.snapshot()
}

// serve fails only if the client has gone.
func (s *Server) serve(request *http.Request) (*response, error) {
	ctx := request.Context()
	body, err := readBody(request)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := route(request)
	r.Body = body
	s.books.note(func(l *Ledger) { l.Requests++; l.Calls[r.Call]++ })

	out, err := s.receive(ctx, r)
	if err != nil {
		s.books.note(func(l *Ledger) { l.Abandoned++ })
		return nil, err
	}
	if s.config.LoseReply != nil && out.broken == 0 && s.config.LoseReply(r) {
		out.broken = Reset
	}
	out.header.Set(r.requestIDHeader(), "req_simulated_"+strconv.FormatInt(s.serial.Add(1), 10))
	s.books.note(func(l *Ledger) {
		if out.status == http.StatusTooManyRequests {
			l.Throttled++
		}
		if out.billed && out.broken != 0 {
			l.bill(r.texts(), Bills{Lost: 1})
		}
	})
	return out, nil
}

func (r *Request) requestIDHeader() string {
	if r.anthropic {
		return "Request-Id"
	}
	return "X-Request-Id"
}

// receive takes a request as far as the script.
func (s *Server) receive(ctx context.Context, r *Request) (*response, error) {
	refused := s.screen(r)
	if fault := s.outage(); fault != 0 {
		s.books.note(func(l *Ledger) { l.DuringOutage++ })
		if refused == nil || fault.preventsWork() {
			return s.perform(ctx, r, Reply{Fault: fault})
		}
	}
	if refused != nil {
		return refused.to(r), nil
	}
	ruling := s.ruling(r)
	if ruling.Fault != 0 {
		s.books.note(func(l *Ledger) { l.Faults++ })
	}
	if err := sleep(ctx, ruling.Delay); err != nil {
		return nil, err
	}
	out, err := s.perform(ctx, r, ruling)
	if err != nil {
		return nil, err
	}
	for name, values := range ruling.Header {
		out.header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
	}
	return out, nil
}

// screen checks the key and reads a model's request.
func (s *Server) screen(r *Request) *refusal {
	header := r.HTTP.Header
	keys := []string{strings.TrimPrefix(header.Get("Authorization"), "Bearer "), header.Get("X-Api-Key"), header.Get("Api-Key")}
	switch {
	case s.config.Key != "" && !slices.Contains(keys, s.config.Key):
		// Real providers echo the key too, and a client must keep it out of its messages.
		return refuse(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: %s.", strings.Join(keys, ""))
	case r.anthropic && header.Get("Anthropic-Version") == "":
		return invalid("anthropic-version: header is required")
	}
	return s.read(r)
}

func (s *Server) ruling(r *Request) Reply {
	if s.config.Script != nil {
		if reply := s.config.Script(r); reply != nil {
			return *reply
		}
	}
	return Reply{}
}

func (s *Server) perform(ctx context.Context, r *Request, ruling Reply) (out *response, err error) {
	switch {
	case ruling.Status != 0:
		return rawResponse(ruling.Status, "application/json", []byte(ruling.Body)), nil
	case ruling.Fault.preventsWork():
		return ruling.Fault.instead(ctx, r)
	case r.Call.isForModel():
		out, err = s.live(ctx, r, ruling.Answer)
	case r.Call == ListModels:
		out = s.listModels()
	case r.Call == "":
		out = refuse(http.StatusNotFound, "unknown_url", "Unknown request URL: %s %s", r.HTTP.Method, r.HTTP.URL.Path).to(r)
	default:
		out = s.batchCall(r)
	}
	if err == nil && ruling.Fault != 0 {
		out.broken = ruling.Fault
	}
	return out, err
}

func (s *Server) listModels() *response {
	type model struct {
		ID      string `json:"id"`
		Object  string `json:"object"`
		Created int64  `json:"created"`
		OwnedBy string `json:"owned_by"`
	}
	list := page[model]{Object: "list"}
	for _, name := range s.config.Models {
		list.Data = append(list.Data, model{name, "model", s.started.Unix(), "simulator"})
	}
	return jsonResponse(http.StatusOK, list)
}

func sleep(ctx context.Context, duration time.Duration) error {
	if duration <= 0 {
		return nil
	}
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
