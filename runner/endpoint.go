package runner

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/internal/simulator"
	"github.com/batchllm/batchllm/io/journal"
	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

// demoProvider is both the simulator's name and its address.
const demoProvider = "demo"

// An endpoint is one server, and what the run knows of its health.
type endpoint struct {
	client  *provider.Client
	api     record.API
	address string
	origin  journal.Origin
	// transport is set if the run made it, and so must close its connections.
	transport *http.Transport

	breaker  backoff.Breaker
	inFlight int
	// hasAnswered says that it has worked for this job, in this run or an earlier one.
	hasAnswered bool
	// failingSince is when its present run of failures began, and lastFailure the newest of them.
	failingSince time.Time
	lastFailure  *record.Failure
	lastTrouble  provider.Trouble
}

func newEndpoints(job *Job) ([]*endpoint, error) {
	var endpoints []*endpoint
	for _, given := range job.Endpoints {
		e := &endpoint{api: given.API, breaker: backoff.Breaker{Policy: job.Retries.Backoff}}
		config := provider.Config{
			Provider: cmp.Or(given.Provider, "openai"), BaseURL: given.BaseURL, Key: given.Key,
			Header: given.Header, API: given.API, Transport: job.Transport,
		}
		switch {
		case config.Provider == demoProvider && (len(job.Endpoints) > 1 || given.BaseURL != ""):
			return nil, errors.New("the demo provider takes no --base-url and joins no pool")
		case config.Provider == demoProvider && job.Output.Path == "":
			config.Transport = simulator.Demo("")
		case config.Provider == demoProvider:
			config.Transport = simulator.Demo(stateDir(job.Output.Path))
		case config.Transport == nil:
			e.transport = provider.NewTransport()
			config.Transport = e.transport
		}
		var err error
		if e.client, err = provider.New(config); err != nil {
			return nil, err
		}
		e.address = e.client.Address()
		e.origin = journal.OriginOf(e.address)
		endpoints = append(endpoints, e)
	}
	if job.BatchAPI && !endpoints[0].hasBatchAPI(job.Kind) {
		return nil, errors.New("--batch-api works with OpenAI and Azure, and for run with Anthropic, but not with " +
			endpoints[0].client.Spec().Name + "; leave it out to run live")
	}
	return endpoints, nil
}

func (e *endpoint) hasBatchAPI(kind record.Kind) bool {
	_, has := e.client.Batches()
	return has && (kind == record.Chat || e.client.Spec().EmbedModel != "" || e.client.Spec().Name == "azure")
}

// selfHosted also goes by the port, since most users name their own server only by its URL.
func (e *endpoint) selfHosted() bool {
	return e.client.Spec().SelfHosted || slices.ContainsFunc(provider.All(), func(spec *provider.Spec) bool {
		return spec.SelfHosted && portOf(spec.BaseURL) == portOf(e.address)
	})
}

func portOf(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return parsed.Port()
	}
	return ""
}

func (e *endpoint) close() {
	if e.transport != nil {
		e.transport.CloseIdleConnections()
	}
}
