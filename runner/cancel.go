package runner

import (
	"context"
	"slices"
	"time"
)

// Recall returns the endpoints, without their keys, at which the job with an output file has open batches.
func Recall(out string) ([]Endpoint, error) {
	state, err := viewState(out)
	if err != nil {
		return nil, err
	}
	defer state.close()
	if state.Journal == nil {
		return nil, errNoJob(out)
	}
	var endpoints []Endpoint
	for _, batch := range state.history.Batches {
		next := Endpoint{Provider: batch.Provider, BaseURL: batch.Endpoint, API: batch.API}
		if batch.Provider == demoProvider {
			next.BaseURL = ""
		}
		if !slices.ContainsFunc(endpoints, func(e Endpoint) bool { return e.Provider == next.Provider && e.BaseURL == next.BaseURL }) {
			endpoints = append(endpoints, next)
		}
	}
	return endpoints, nil
}

// Cancel ends the open batches of the job whose output is job.Output.Path, and stores the answers
// that they had finished, which the job's next run will use. It waits until the provider has ended them.
func Cancel(ctx context.Context, job Job) (Summary, error) {
	job.BatchAPI, job.Detach, job.Deadline = false, false, time.Time{}
	r, err := newRun(&job)
	if err != nil {
		return Summary{}.endedBy(err)
	}
	defer r.close()
	if r.state, err = reopenState(job.Output.Path); err == nil {
		err = r.recall()
	}
	if err != nil {
		return Summary{}.endedBy(err)
	}
	b := r.newBatcher()
	b.leaving, b.leftAt = true, time.Now()
	err = b.rounds(ctx)
	return r.summarize(time.Now(), lineCount{}).endedBy(err)
}
