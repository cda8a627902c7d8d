// Command batchllm runs a file of prompts or texts against an LLM API.
package main

import (
	"os"

	"github.com/batchllm/batchllm/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
