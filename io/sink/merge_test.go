package sink

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func merge(ctx context.Context, t testing.TB, out string, shards ...string) (Merged, error) {
	t.Helper()
	f, err := Create(out, embedding)
	must(t, err)
	merged, err := Merge(ctx, shards, f)
	if err != nil {
		return merged, errors.Join(err, f.Discard())
	}
	return merged, f.Commit()
}

// writeShards deals rows of one to three lines among three shards, of which a fourth gets none and a fifth only a failure.
func writeShards(t testing.TB, folder, extension string, rows int) (shards []string, whole []record.Result, counts Merged) {
	random := rand.New(rand.NewPCG(5, 6))
	var dealt [5][]record.Result
	for row := 1; row <= rows; row++ {
		shard := random.IntN(3)
		for chunk := range 1 + random.IntN(3) {
			result := embedded(row, random.Float32(), float32(row))
			switch {
			case row == 9:
				shard, result = 4, failed(row, `"`+strings.Repeat("long ", shardBufferBytes)+`"`, record.TooLong, 400)
				counts.Errors++
			case row%50 == 0:
				result.Status = record.Truncated
				counts.Truncated++
			default:
				counts.OK++
			}
			result.ID, result.Chunk = jsontext.Value(`{"row":0,"status":"error","matrix_row":7}`), &record.Chunk{Number: chunk + 1}
			dealt[shard], whole = append(dealt[shard], result), append(whole, result)
		}
	}
	for i, results := range dealt {
		shards = append(shards, filepath.Join(folder, fmt.Sprint(i, extension)))
		commitFile(t, shards[i], results...)
	}
	return shards, whole, counts
}

func TestMergeGivesWhatOneRunWould(t *testing.T) {
	for _, extension := range []string{".jsonl", ".npy"} {
		t.Run(extension, func(t *testing.T) {
			folder := t.TempDir()
			shards, whole, want := writeShards(t, folder, extension, 1000)
			out := filepath.Join(folder, "merged"+extension)
			got, err := merge(t.Context(), t, out, shards...)
			if err != nil || got != want {
				t.Fatalf("merged %+v, %v; want %+v", got, err, want)
			}
			if inspect(t, out) != commitFile(t, filepath.Join(folder, "single"+extension), whole...) {
				t.Error("the merged output differs from a single run's")
			}
		})
	}
}

func TestMergeRefuses(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a.jsonl", "b.jsonl", "torn.jsonl", "a.csv", "a.npy", "short.npy", "few.npy", "many.npy"} {
		commitFile(t, name, embedded(1, 1), embedded(3, 1))
	}
	commitFile(t, "wide.npy", embedded(2, 1, 2))
	commitFile(t, "three.npy", embedded(1, 1), embedded(2, 1), embedded(3, 1))
	commitFile(t, "backwards.jsonl", embedded(2, 1), embedded(1, 1))
	must(t, os.Truncate("torn.jsonl", int64(len(contents(t, "torn.jsonl"))-9)))
	must(t, os.Truncate("short.npy", npyHeaderBytes+floatBytes))
	must(t, os.WriteFile("few.npy"+indexSuffix, nil, 0o666))
	must(t, os.Rename("three.npy"+indexSuffix, "many.npy"+indexSuffix))

	for command, problem := range map[string]string{
		"out.jsonl a.jsonl b.jsonl":    "row 1 is in both",
		"out.jsonl a.jsonl a.jsonl":    "row 1 is in both",
		"out.jsonl a.jsonl gone.jsonl": "gone.jsonl",
		"out.jsonl torn.jsonl":         "torn.jsonl:2: the file is cut short",
		"out.jsonl backwards.jsonl":    "backwards.jsonl:2: the rows are out of order",
		"out.jsonl a.csv":              "a.csv:1: this is not a line",
		"out.jsonl a.npy":              "a.npy is a matrix",
		"out.csv a.jsonl":              "cannot write csv",
		"out.npy a.jsonl":              "a.jsonl is not a matrix",
		"out.npy a.npy wide.npy":       "wide.npy: the vector of row 2 has 2 dimensions",
		"out.npy short.npy":            "short.npy is not the size",
		"out.npy few.npy":              "few.npy does not match its index",
		"out.npy many.npy":             "many.npy does not match its index",
		"out.npy three.npy":            "three.npy.index.jsonl",
	} {
		names := strings.Fields(command)
		_, err := merge(t.Context(), t, names[0], names[1:]...)
		wantError(t, err, problem)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := merge(ctx, t, "out.jsonl", "a.jsonl"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled merge gave %v", err)
	}
}

func BenchmarkMerge(b *testing.B) {
	for _, extension := range []string{".jsonl", ".npy"} {
		for _, rows := range []int{100, 50000} {
			b.Run(fmt.Sprint(extension[1:], "/", rows), func(b *testing.B) {
				folder := b.TempDir()
				shards, _, _ := writeShards(b, folder, extension, rows)
				for b.Loop() {
					_, err := merge(b.Context(), b, filepath.Join(folder, "merged"+extension), shards...)
					must(b, err)
				}
			})
		}
	}
}
