package simulator

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/simulator/quota"
)

// live takes a request to a model through the limits.
func (s *Server) live(ctx context.Context, r *Request, scripted *Answer) (*response, error) {
	if refused := s.check(r); refused != nil {
		out := refused.to(r)
		s.report(out.header, r, s.reject(r.Model))
		return out, nil
	}
	answer := s.answerOr(r, scripted)
	cached, _ := s.cache.look(time.Now(), r.prefixes)
	charge := quota.Request{InputTokens: r.InputTokens, CachedTokens: cached, OutputTokens: answer.OutputTokens, MaxTokens: r.MaxTokens}
	statuses, throttled := s.admit(r.Model, charge)
	header := http.Header{}
	s.report(header, r, statuses)

	var out *response
	var err error
	if throttled != nil {
		out = s.tooMany(r, throttled)
	} else {
		out, err = s.admitted(ctx, r, answer)
		s.finish(r.Model, charge)
	}
	if err == nil {
		maps.Copy(out.header, header)
	}
	return out, err
}

// check finds what makes a readable request one that the model can never answer.
func (s *Server) check(r *Request) *refusal {
	switch {
	case r.Model == "":
		return invalid("You must provide a model parameter.")
	case s.config.OnlyListed && !slices.Contains(s.config.Models, r.Model):
		return refuse(http.StatusNotFound, "model_not_found", "The model `%s` does not exist or you do not have access to it.", r.Model)
	case r.Call == Embeddings:
		return s.checkPack(r)
	case r.MaxTokens < 0:
		return invalid("The cap on output tokens must be at least 1.")
	case exceeds(r.InputTokens, s.config.ContextTokens):
		return tooLong(r, r.InputTokens, s.config.ContextTokens)
	}
	return nil
}

func tooLong(r *Request, tokens, limit int) *refusal {
	if r.anthropic {
		return invalid("prompt is too long: %d tokens > %d maximum", tokens, limit)
	}
	return refuse(http.StatusBadRequest, "context_length_exceeded",
		"This model's maximum context length is %d tokens, however you requested %d tokens.", limit, tokens)
}

func (s *Server) answerOr(r *Request, scripted *Answer) Answer {
	switch {
	case r.Call == Embeddings:
		return Answer{}
	case scripted == nil:
		return s.answer(r)
	}
	answer := *scripted
	answer.OutputTokens = cmp.Or(answer.OutputTokens, s.tokens(len(answer.Text)))
	return answer
}

// admitted takes a request that is within the limits through the faults and the queue.
func (s *Server) admitted(ctx context.Context, r *Request, answer Answer) (*response, error) {
	fault := s.dice.roll()
	if fault != 0 {
		s.books.note(func(l *Ledger) { l.Faults++ })
	}
	if fault.preventsWork() {
		return fault.instead(ctx, r)
	}
	present, fits := s.slots.enter()
	if !fits {
		s.books.note(func(l *Ledger) { l.Overflowed++ })
		return Unavailable.instead(ctx, r)
	}
	defer s.slots.leave()
	s.books.note(func(l *Ledger) { l.PeakInFlight = max(l.PeakInFlight, present) })
	if err := s.slots.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.slots.free.Release(1)

	out, err := s.work(ctx, r, answer)
	if err == nil {
		out.broken = fault
	}
	return out, err
}

// work bills a request as it begins, since a client that hangs up pays all the same.
func (s *Server) work(ctx context.Context, r *Request, answer Answer) (*response, error) {
	now, latency := time.Now(), s.config.Latency
	usage := Usage{InputTokens: r.InputTokens, OutputTokens: answer.OutputTokens}
	usage.CachedTokens, usage.CacheWriteTokens = s.cache.look(now, r.prefixes)
	reading := latency.Base + time.Duration(usage.InputTokens-usage.CachedTokens)*latency.PerInputToken
	s.cache.keep(now, now.Add(reading), r.prefixes)
	s.books.note(func(l *Ledger) {
		l.Live.add(usage)
		l.bill(r.texts(), Bills{Live: 1})
		l.LargestPack = max(l.LargestPack, len(r.Inputs))
	})

	if err := sleep(ctx, reading+time.Duration(usage.OutputTokens)*latency.PerOutputToken); err != nil {
		s.books.note(func(l *Ledger) { l.bill(r.texts(), Bills{Lost: 1}) })
		return nil, err
	}
	out := rawResponse(http.StatusOK, "application/json", write(r, answer, usage))
	out.billed = true
	return out, nil
}
