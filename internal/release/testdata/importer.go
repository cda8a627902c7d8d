// Command importer runs a job through the library, from a module of its own.
package main

import (
	"context"
	"log"
	"os"

	"github.com/batchllm/batchllm/runner"
)

func main() {
	_, err := runner.Run(context.Background(), runner.Job{
		Input:     runner.Input{Path: os.Args[1]},
		Output:    runner.Output{Path: os.Args[2]},
		Endpoints: []runner.Endpoint{{Provider: "demo"}},
	})
	if err != nil {
		log.Fatal(err)
	}
}
