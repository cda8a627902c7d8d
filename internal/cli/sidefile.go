package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const stateSuffix, reportSuffix = ".batchllm", ".report.html"

// outputOf takes a file that a job keeps beside its OUT to mean that job, since
// summaries name OUT.partial and shells complete to OUT.batchllm/.
func outputOf(path string) string {
	if hasState(path) {
		return path
	}
	for _, suffix := range []string{stateSuffix, reportSuffix, ".partial", ".index.jsonl", ".index.jsonl.partial"} {
		if out, found := strings.CutSuffix(filepath.Clean(path), suffix); found && hasState(out) {
			return out
		}
	}
	return path
}

func hasState(out string) bool {
	_, err := os.Stat(filepath.Clean(out) + stateSuffix)
	return err == nil
}

// shardsAmong counts a shard's side files as the shard, so that a pattern such as out-* works.
func shardsAmong(paths []string) []string {
	var shards []string
	for _, path := range paths {
		if out := outputOf(path); out == path || !slices.Contains(paths, out) && !slices.Contains(shards, out) {
			shards = append(shards, out)
		}
	}
	return shards
}
