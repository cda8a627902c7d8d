package runner_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner"
)

// Rows come from an iterator, and results go to a callback in the same order.
func ExampleRun() {
	rows := func(yield func(record.Row, error) bool) {
		for _, city := range []string{"Lima", "Oslo", "Accra"} {
			if !yield(record.NewRow(map[string]string{"id": city, "prompt": "Where is " + city + "?"})) {
				return
			}
		}
	}
	summary, err := runner.Run(context.Background(), runner.Job{
		Input: runner.Input{Rows: rows},
		Output: runner.Output{Each: func(result record.Result) error {
			fmt.Println(result.Row, result.ID, result.Status)
			return nil
		}},
		// For OpenAI: {Provider: "openai", Key: os.Getenv("OPENAI_API_KEY")}
		Endpoints: []runner.Endpoint{{Provider: "demo"}},
		Defaults:  record.Settings{MaxTokens: 200},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.OK, "ok")
	// Output:
	// 1 "Lima" ok
	// 2 "Oslo" ok
	// 3 "Accra" ok
	// 3 ok
}

// A job with an output file can be run again, and sends only what is missing.
func ExampleRun_resume() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	for _, prompts := range []string{"one\ntwo\n", "zero\none\ntwo\n"} {
		summary, err := runner.Run(context.Background(), runner.Job{
			Input:     runner.Input{Reader: strings.NewReader(prompts), Format: "text"},
			Output:    runner.Output{Path: filepath.Join(dir, "out.jsonl")},
			Endpoints: []runner.Endpoint{{Provider: "demo"}},
		})
		if stop, ok := errors.AsType[*runner.StopError](err); ok {
			fmt.Println("stopped:", stop, "- worth running again later:", stop.Reason.Temporary())
		}
		fmt.Println(summary.Stored, "stored,", summary.Answered, "sent")
	}
	// Output:
	// 0 stored, 2 sent
	// 2 stored, 1 sent
}
