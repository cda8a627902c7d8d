package interop

import (
	"bytes"
	"flag"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

var paragraphCount = flag.Int("paragraphs", 300, "how many paragraphs of Go's documentation to embed")

const embedTo = "embed in.jsonl --base-url $SERVER/v1 -o "

// paragraphs returns distinct paragraphs from the package comments of Go's own source.
func paragraphs(t *testing.T, count int) []string {
	t.Helper()
	root, err := exec.Command(need(t, "go"), "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	var texts []string
	err = filepath.WalkDir(filepath.Join(strings.TrimSpace(string(root)), "src")+"/", func(path string, _ fs.DirEntry, err error) error {
		if len(texts) >= count {
			return fs.SkipAll
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.Contains(path, "testdata") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.PackageClauseOnly|parser.ParseComments)
		if err != nil {
			return err
		}
		for paragraph := range strings.SplitSeq(file.Doc.Text(), "\n\n") {
			if text := strings.Join(strings.Fields(paragraph), " "); len(text) >= 60 && !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
		return nil
	})
	if err != nil || len(texts) < count {
		t.Fatalf("found %d paragraphs of %d: %v", len(texts), count, err)
	}
	return texts[:count]
}

// embedAlone asks the server for one text with none of the product's code. It returns nil if the text is too long.
func embedAlone(t *testing.T, llama server, text string) []float32 {
	t.Helper()
	body, err := json.Marshal(map[string]string{"input": text})
	if err != nil {
		t.Fatal(err)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, llama.url+"/v1/embeddings", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+serverKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(body, []byte("too large to process")) || bytes.Contains(body, []byte("exceed_context_size_error")) {
		return nil
	}
	var reply struct {
		Data []struct {
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	if err := json.Unmarshal(body, &reply); err != nil || len(reply.Data) != 1 {
		t.Fatalf("%s: %s", response.Status, body)
	}
	return reply.Data[0].Embedding
}

func nearest(vector []float32, among [][]float32) int {
	best, least := -1, math.Inf(1)
	for i, other := range among {
		if len(other) != len(vector) {
			continue
		}
		var distance float64
		for k := range vector {
			distance += math.Pow(float64(vector[k]-other[k]), 2)
		}
		if distance < least {
			best, least = i, distance
		}
	}
	return best
}

// embedded checks out.jsonl against a lone request for each text, and returns its vectors.
func (j *job) embedded(llama server, texts []string) (vectors [][]float32) {
	j.Helper()
	alone := make([][]float32, len(texts))
	for i, text := range texts {
		alone[i] = embedAlone(j.T, llama, text)
	}
	for i, line := range j.lines(texts) {
		switch {
		case alone[i] == nil && line.Error.Kind == "too_long":
		case alone[i] == nil || line.Status != "ok":
			j.Errorf("row %d, of %d bytes, is %s: %+v", line.Row, len(texts[i]), line.Status, line.Error)
		case nearest(line.Embedding, alone) != i:
			j.Errorf("row %d has the vector of row %d", line.Row, nearest(line.Embedding, alone)+1)
		default:
			vectors = append(vectors, line.Embedding)
		}
	}
	j.Logf("%d of %d texts have their own vector", len(vectors), len(texts))
	return vectors
}

func TestEmbedParagraphs(t *testing.T) {
	t.Parallel()
	llama, texts := startLlama(t), paragraphs(t, *paragraphCount)
	j := newJob(t, llama, texts)
	j.run(1, embedTo+"out.jsonl")
	if failed := len(texts) - len(j.embedded(llama, texts)); failed == 0 || failed > len(texts)/4 {
		t.Errorf("%d texts failed; the test needs a few that are too long", failed)
	}
}

// Behind nginx a large pack gets an HTML 413, which says nothing of what would fit.
func TestEmbedBehindABodyLimit(t *testing.T) {
	t.Parallel()
	llama := startLlama(t)
	proxy, accessLog := startNginx(t, llama)
	texts := slices.DeleteFunc(paragraphs(t, 150), func(text string) bool { return len(text) > 400 })
	j := newJob(t, proxy, texts)
	j.run(0, embedTo+"out.jsonl")
	j.embedded(llama, texts)
	if !strings.Contains(readFile(t, accessLog), "POST 413") {
		t.Error("no pack met the limit")
	}
}

func TestNumPyOpensTheMatrix(t *testing.T) {
	t.Parallel()
	pythons := []string{"python3", "/usr/bin/python3"}
	found := slices.IndexFunc(pythons, func(python string) bool { return child(t, python, "-c", "import numpy").Run() == nil })
	if found < 0 {
		lacking(t, "no python3 has NumPy")
	}
	llama, texts := startLlama(t), slices.Insert(prompts(30), 10, strings.Repeat("long ", 150))
	j := newJob(t, llama, texts)
	j.run(1, embedTo+"vectors.npy")

	const script = `import json, sys, numpy
matrix = numpy.load(sys.argv[1], mmap_mode="r")
assert matrix.dtype == numpy.float32
print(json.dumps(matrix.tolist()))`
	printed, err := child(t, pythons[found], "-c", script, filepath.Join(j.dir, "vectors.npy")).CombinedOutput()
	var matrix, alone [][]float32
	if err != nil || json.Unmarshal(printed, &matrix) != nil {
		t.Fatalf("NumPy: %v\n%s", err, printed)
	}
	for _, text := range texts {
		if vector := embedAlone(t, llama, text); vector != nil {
			alone = append(alone, vector)
		}
	}
	if len(matrix) != len(texts)-1 {
		t.Fatalf("the matrix has %d rows, want one for each text but the long one", len(matrix))
	}
	for i, vector := range matrix {
		if got := nearest(vector, alone); got != i {
			t.Errorf("row %d of the matrix is vector %d", i, got)
		}
	}
}
