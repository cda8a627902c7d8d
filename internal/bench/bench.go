package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/batchllm/batchllm/internal/simulator"
)

// A short case is repeated, up to these bounds, and the run of median wall time is reported.
const mostRepeats, repeatFor = 15, time.Second

// A bench has a folder for each number of rows, and one address at which each run finds a new simulator.
type bench struct {
	options
	dir, command, self string
	server             *httptest.Server
	provider           atomic.Pointer[simulator.Server]
}

// A sample is one run of a program.
type sample struct {
	usage
	requests     int
	simulatorCPU time.Duration
}

func newBench(ctx context.Context, o options) (_ *bench, err error) {
	b := &bench{options: o}
	if b.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if o.profiles != "" {
		if b.profiles, err = filepath.Abs(o.profiles); err != nil {
			return nil, err
		}
		if err := os.MkdirAll(b.profiles, 0o777); err != nil {
			return nil, err
		}
	}
	if b.dir, err = os.MkdirTemp("", "batchllm-bench-"); err != nil {
		return nil, err
	}
	b.command = filepath.Join(b.dir, "batchllm.exe") // only Windows minds the name
	b.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { b.provider.Load().ServeHTTP(w, r) }))
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", b.command, "github.com/batchllm/batchllm").CombinedOutput(); err != nil {
		b.close()
		return nil, fmt.Errorf("building the command: %w\n%s", err, output)
	}
	return b, nil
}

func (b *bench) close() {
	b.server.Close()
	os.RemoveAll(b.dir)
}

func (b *bench) url() string { return b.server.URL + "/v1" }

func (b *bench) measure(ctx context.Context, c *benchCase, rows int) (r result, err error) {
	dir := filepath.Join(b.dir, strconv.Itoa(rows))
	r = result{name: c.name, rows: rows}
	if r.inputBytes, err = makeInput(dir, c.input, rows); err != nil {
		return r, err
	}
	if err := b.prepare(ctx, dir, c); err != nil {
		return r, err
	}
	if r.command, err = b.median(ctx, dir, c, b.command, c.arguments(b.url())...); err != nil {
		return r, err
	}
	r.library, err = b.median(ctx, dir, c, b.self, c.name, b.url(), b.profilePath(c, rows))
	return r, err
}

func (b *bench) profilePath(c *benchCase, rows int) string {
	if b.profiles == "" {
		return ""
	}
	return filepath.Join(b.profiles, fmt.Sprintf("%s-%d.pprof", regexp.MustCompile(`\W+`).ReplaceAllString(c.name, "-"), rows))
}

// prepare runs, untimed, the jobs that a case needs and that have not run yet.
func (b *bench) prepare(ctx context.Context, dir string, c *benchCase) error {
	var jobs []benchCase
	switch c.needs {
	case finishedJob:
		jobs = append(jobs, benchCase{output: finishedOutput})
	case finishedShards:
		for index := range shardCount {
			jobs = append(jobs, benchCase{output: "shard-{shard}.jsonl", flags: []string{"--shard", fmt.Sprintf("%d/%d", index+1, shardCount)}})
		}
	}
	for _, job := range jobs {
		if _, err := os.Stat(filepath.Join(dir, job.output)); err == nil {
			continue
		}
		job.verb, job.input = "run", c.input
		if _, err := b.once(ctx, dir, b.command, job.arguments(b.url())); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) median(ctx context.Context, dir string, c *benchCase, program string, args ...string) (sample, error) {
	var samples []sample
	for started := time.Now(); len(samples) == 0 || b.scale > tiny && len(samples) < mostRepeats && time.Since(started) < repeatFor; {
		if c.needs != finishedJob {
			if err := removeOutputs(dir, c.outputName()); err != nil {
				return sample{}, err
			}
		}
		s, err := b.once(ctx, dir, program, args)
		if err != nil {
			return s, err
		}
		if sends := c.needs == nothing && c.verb != "plan"; sends != (s.requests > 0) {
			return s, fmt.Errorf("it made %d requests, so it did not do what it is named for", s.requests)
		}
		samples = append(samples, s)
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.WallSeconds, b.WallSeconds) })
	return samples[len(samples)/2], nil
}

// removeOutputs removes every file that shares an output's stem: its state and its side files too.
func removeOutputs(dir, name string) error {
	paths, err := filepath.Glob(filepath.Join(dir, name[:len(name)-len(filepath.Ext(name))]+".*"))
	for _, path := range paths {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

func (b *bench) once(ctx context.Context, dir, program string, args []string) (s sample, err error) {
	if err := ctx.Err(); err != nil {
		return s, err
	}
	b.provider.Store(newProvider())
	var messages bytes.Buffer
	timer := exec.Command(b.self, append([]string{program}, args...)...)
	timer.Dir, timer.Env, timer.Stderr = dir, environment(roleTimer), &messages
	before := ownCPU()
	output, err := timer.Output()
	if err != nil {
		return s, fmt.Errorf("%s %q:\n%s", filepath.Base(program), args, &messages)
	}
	s.simulatorCPU, s.requests = ownCPU()-before, b.provider.Load().Ledger().Requests
	return s, json.Unmarshal(output, &s.usage)
}
