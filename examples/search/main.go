// Search prints the chunks of a corpus that lie nearest to a query.
// Both files are JSONL from `batchllm embed`, made with the same model.
//
//	go run ./examples/search CORPUS QUERY
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const shown = 3

type line struct {
	ID        jsontext.Value `json:"id"`
	Status    string         `json:"status"`
	Text      string         `json:"text"`
	Embedding []float32      `json:"embedding"`

	similarity float64
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: search CORPUS QUERY")
	}
	corpus, query := read(os.Args[1]), read(os.Args[2])[0]
	for i, chunk := range corpus {
		if len(chunk.Embedding) != len(query.Embedding) {
			log.Fatal("the vectors differ in length: embed the query with the corpus's model")
		}
		corpus[i].similarity = cosine(chunk.Embedding, query.Embedding)
	}
	slices.SortFunc(corpus, func(a, b line) int { return cmp.Compare(b.similarity, a.similarity) })
	for _, chunk := range corpus[:min(shown, len(corpus))] {
		fmt.Printf("%.2f %s %.50q\n", chunk.similarity, chunk.ID, strings.Join(strings.Fields(chunk.Text), " "))
	}
}

// read returns the lines of a file that have a vector.
func read(path string) []line {
	file, err := os.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	var lines []line
	for decoder := jsontext.NewDecoder(file); ; {
		var next line
		if err := json.UnmarshalDecode(decoder, &next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
		if next.Status == "ok" {
			lines = append(lines, next)
		}
	}
	if len(lines) == 0 {
		log.Fatalf("%s holds no vector", path)
	}
	return lines
}

func cosine(a, b []float32) float64 {
	var dot, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		dot, aa, bb = dot+x*y, aa+x*x, bb+y*y
	}
	return dot / math.Sqrt(aa*bb)
}
