package interop

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/cli"
)

var patience = flag.Duration("patience", 2*time.Minute, "how long one command may take")

// TestMain lets the test binary stand in for the command, so that it need not be built.
func TestMain(m *testing.M) {
	if os.Args[0] == "batchllm" {
		os.Exit(cli.Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// A job is a folder in which the command runs against one server.
type job struct {
	*testing.T
	server server
	dir    string
	// key replaces the server's own.
	key string
}

// newJob writes the texts to in.jsonl.
func newJob(t *testing.T, to server, texts []string) *job {
	t.Helper()
	var rows []byte
	for _, text := range texts {
		row, err := json.Marshal(text)
		if err != nil {
			t.Fatal(err)
		}
		rows = append(append(rows, row...), '\n')
	}
	j := &job{T: t, server: to, dir: t.TempDir()}
	writeFile(t, j.dir, "in.jsonl", rows)
	return j
}

// run checks the command's exit code and returns what it printed. $SERVER stands for the server's URL.
func (j *job) run(wantCode int, line string) string {
	j.Helper()
	self, err := os.Executable()
	if err != nil {
		j.Fatal(err)
	}
	command := child(j.T, self, strings.Fields(strings.ReplaceAll(line, "$SERVER", j.server.url))...)
	command.Args[0], command.Dir = "batchllm", j.dir
	command.Env = []string{"BATCHLLM_API_KEY=" + cmp.Or(j.key, serverKey), "SSL_CERT_FILE=" + j.server.certificate}
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		j.Fatal(err)
	}
	// A command that hangs is made to print its goroutines.
	watchdog := time.AfterFunc(*patience, func() { _ = command.Process.Signal(syscall.SIGQUIT) })
	err = command.Wait()
	printed := output.String()
	if !watchdog.Stop() {
		// The cause comes last, since a CI service may show only the end of a log.
		progress, goroutines, _ := strings.Cut(printed, "SIGQUIT")
		j.Fatalf("%s\n%s\n%s: batchllm %s has not ended after %v", goroutines, progress, j.Name(), line, *patience)
	}
	if command.ProcessState.ExitCode() != wantCode {
		j.Fatalf("batchllm %s: %v, want exit code %d\n%s", line, err, wantCode, printed)
	}
	j.Logf("batchllm %s\n%s", line, printed)
	return printed
}

// A line is one line of the command's output.
type line struct {
	Row          int            `json:"row"`
	Status       string         `json:"status"`
	FinishReason string         `json:"finish_reason"`
	Output       jsontext.Value `json:"output"`
	Embedding    []float32      `json:"embedding"`
	Input        string         `json:"input"`
	Attempts     int            `json:"attempts"`
	Usage        struct {
		InputTokens  int `json:"input_tokens"`
		OutputTokens int `json:"output_tokens"`
	} `json:"usage"`
	Error struct {
		Kind    string `json:"kind"`
		Message string `json:"message"`
	} `json:"error"`
}

// lines reads out.jsonl, which must have one line for each text, in order.
func (j *job) lines(texts []string) []line {
	j.Helper()
	var lines []line
	for text := range strings.Lines(readFile(j.T, filepath.Join(j.dir, "out.jsonl"))) {
		var next line
		if err := json.Unmarshal([]byte(text), &next); err != nil {
			j.Fatalf("%v in %s", err, text)
		}
		if i := len(lines); i >= len(texts) || next.Row != i+1 || next.Input != texts[i] {
			j.Fatalf("line %d is out of place: %s", i+1, text)
		}
		lines = append(lines, next)
	}
	if len(lines) != len(texts) {
		j.Fatalf("%d lines for %d rows", len(lines), len(texts))
	}
	return lines
}
