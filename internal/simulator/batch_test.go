package simulator

import (
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func batchFile(lines int) string {
	var content strings.Builder
	for i := range lines {
		fmt.Fprintf(&content, `{"custom_id":"%d","method":"POST","url":"/v1/chat/completions","body":%s}`+"\n", i, chatBody(fmt.Sprint(i), ""))
	}
	return content.String()
}

func (c client) upload(t testing.TB, content string) string {
	t.Helper()
	var body strings.Builder
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", "in.jsonl")
	if err == nil {
		_, err = fmt.Fprint(file, content)
	}
	if err := errors.Join(err, form.WriteField("purpose", "batch"), form.Close()); err != nil {
		t.Fatal(err)
	}
	return at(c.with("Content-Type", form.FormDataContentType()).post("/files", body.String()).expect(t, 200).body, "id")
}

func (c client) createBatch(fileID string) exchange {
	return c.post("/batches", `{"input_file_id":"`+fileID+`","endpoint":"/v1/chat/completions","completion_window":"24h","metadata":{"job":"j"}}`)
}

// submit returns the path of a new batch at OpenAI.
func (c client) submit(t testing.TB, content string) string {
	t.Helper()
	return "/batches/" + at(c.createBatch(c.upload(t, content)).expect(t, 200, "status", "validating").body, "id")
}

func (c client) createMessageBatch(lines int) exchange {
	var requests []string
	for i := range lines {
		requests = append(requests, fmt.Sprintf(`{"custom_id":"%d","params":%s}`, i, chatBody(fmt.Sprint(i), `,"max_tokens":99`)))
	}
	return c.post("/messages/batches", `{"requests":[`+strings.Join(requests, ",")+`]}`)
}

// results returns the lines of one of a batch's result files.
func (c client) results(t testing.TB, batch exchange, member string) []string {
	t.Helper()
	id := at(batch.body, member)
	if id == "null" {
		return nil
	}
	return slices.Collect(strings.Lines(c.get("/files/"+id+"/content").expect(t, 200).body))
}

// census counts lines by what they hold at some paths, and checks that each answer is its line's own.
func census(t *testing.T, lines []string, answer string, paths ...string) string {
	t.Helper()
	counts := map[string]int{}
	for _, line := range lines {
		var label strings.Builder
		for _, path := range paths {
			label.WriteString(at(line, path))
		}
		counts[label.String()]++
		if text := at(line, answer); text != "" && !strings.HasPrefix(text, Mark(at(line, "custom_id"))) {
			t.Errorf("another line's answer in %s", line)
		}
	}
	return strings.TrimPrefix(fmt.Sprint(counts), "map")
}

func TestCourses(t *testing.T) {
	tests := []struct {
		name              string
		course            Course
		cancelAt, endsAt  time.Duration
		before, status    string
		openAI, anthropic string
		billed            int
	}{
		{"slow", Course{Start: time.Hour, Work: time.Hour}, 0, 2 * time.Hour, "in_progress", "completed", "[200:10]", "[succeeded:10]", 10},
		{"stalls", Course{Work: time.Hour, Unfinished: 0.3}, 0, 24 * time.Hour, "in_progress", "expired", "[200:7 batch_expired:3]", "[expired:3 succeeded:7]", 7},
		{"expires", Course{Work: 10 * time.Hour, Expiry: 4 * time.Hour}, 0, 4 * time.Hour, "in_progress", "expired", "[200:4 batch_expired:6]", "[expired:6 succeeded:4]", 4},
		{"errors", Course{Work: time.Hour, Errored: 1}, 0, time.Hour, "in_progress", "completed", "[500:10]", "[errored:10]", 0},
		{"fails", Course{Start: time.Minute, Fails: true}, 0, time.Minute, "validating", "failed", "[]", "[errored:10]", 0},
		{"never starts", Course{Unfinished: 1, Cancelling: time.Minute}, time.Hour, 61 * time.Minute, "cancelling", "cancelled", "[batch_cancelled:10]", "[canceled:10]", 0},
		{"cancelled midway", Course{Work: 10 * time.Hour, Cancelling: 2 * time.Hour}, 3 * time.Hour, 5 * time.Hour, "cancelling", "cancelled", "[200:3 batch_cancelled:7]", "[canceled:7 succeeded:3]", 3},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := New(Config{Batches: BatchConfig{Courses: []Course{tt.course}, Shuffled: true}})
				c := clientOf(server)
				openAI := c.submit(t, batchFile(10))
				anthropic := "/messages/batches/" + at(c.createMessageBatch(10).expect(t, 200).body, "id")
				if time.Sleep(tt.cancelAt); tt.cancelAt > 0 {
					c.post(openAI+"/cancel", "").expect(t, 200, "status", "cancelling")
					c.post(anthropic+"/cancel", "").expect(t, 200, "processing_status", "canceling")
				}
				time.Sleep(tt.endsAt - tt.cancelAt - time.Second)
				c.get(openAI).expect(t, 200, "status", tt.before, "output_file_id", "null")
				c.get(anthropic).expect(t, 200, "request_counts/processing", "10", "results_url", "null")
				c.get(anthropic+"/results").expect(t, 404)

				time.Sleep(time.Second)
				ended := c.get(openAI).expect(t, 200, "status", tt.status, tt.status+"_at", fmt.Sprint(time.Now().Unix()))
				good, bad := c.results(t, ended, "output_file_id"), c.results(t, ended, "error_file_id")
				if got := census(t, append(good, bad...), "response/body/choices/0/message/content", "response/status_code", "error/code"); got != tt.openAI || len(good) != tt.billed {
					t.Errorf("OpenAI's results: %s, %d in the output file; want %s", got, len(good), tt.openAI)
				}
				c.get(anthropic).expect(t, 200, "processing_status", "ended", "request_counts/succeeded", fmt.Sprint(tt.billed), "results_url", c.base+anthropic+"/results")
				lines := slices.Collect(strings.Lines(c.get(anthropic + "/results").body))
				if got := census(t, lines, "result/message/content/0/text", "result/type"); got != tt.anthropic {
					t.Errorf("Anthropic's results: %s, want %s", got, tt.anthropic)
				}
				c.post(openAI+"/cancel", "").expect(t, 409)
				if got := server.Ledger(); got.Batch.InputTokens != 2*tt.billed || got.BatchesCreated != 2 || got.BatchesOpen != 0 || got.Live != (Usage{}) {
					t.Errorf("ledger = %+v", got)
				}
			})
		})
	}
}

func TestLinesAreBilledThoughNobodyAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := New(Config{Batches: BatchConfig{Courses: []Course{{Work: 4 * time.Hour}}}})
		clientOf(server).submit(t, batchFile(4))
		time.Sleep(2 * time.Hour)
		if got := server.Ledger(); fmt.Sprint(got.Billed) != "map[0:{0 1 0} 1:{0 1 0}]" || got.BatchesOpen != 1 {
			t.Errorf("ledger = %+v", got)
		}
	})
}

func TestQueuedTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clientOf(New(Config{Batches: BatchConfig{QueuedTokens: 15, Courses: []Course{{Work: time.Hour}}}}))
		c.get(c.submit(t, batchFile(10))).expect(t, 200, "status", "in_progress")
		c.get(c.submit(t, batchFile(6))).expect(t, 200, "status", "failed", "errors/data/0/code", "token_limit_exceeded")
		c.createMessageBatch(6).expect(t, 429)
		time.Sleep(time.Hour)
		c.get(c.submit(t, batchFile(15))).expect(t, 200, "status", "in_progress")
	})
}

func TestBadBatches(t *testing.T) {
	c := clientOf(New(Config{Batches: BatchConfig{MaxLines: 3}}))
	for code, content := range map[string]string{
		"invalid_json_line":      "{\n",
		"duplicate_custom_id":    batchFile(1) + batchFile(1),
		"mismatched_endpoint":    strings.Replace(batchFile(1), "chat/completions", "embeddings", 1),
		"mismatched_model":       strings.Replace(batchFile(2), `"m"`, `"n"`, 1),
		"request_limit_exceeded": batchFile(4),
	} {
		c.get(c.submit(t, content)).expect(t, 200, "status", "failed", "errors/data/0/code", code)
	}
	c.createBatch("file-none").expect(t, 404)
	c.createMessageBatch(4).expect(t, 400)
	c.post("/messages/batches", `{"requests":[{"custom_id":"a b","params":{}}]}`).expect(t, 400)
}

func TestBatchWhoseReplyWasLostCanBeFound(t *testing.T) {
	server := New(Config{
		LoseReply: func(r *Request) bool { return r.Call == CreateBatch },
		Script: func(r *Request) *Reply {
			if r.InBatch && r.Prompt == "1" {
				return &Reply{Status: 400, Body: `{"error":{"message":"no"}}`}
			}
			return nil
		},
	})
	c := clientOf(server)
	files := []string{c.upload(t, batchFile(2)), c.upload(t, batchFile(2))}
	for _, file := range files {
		if err := c.createBatch(file).err; !errors.Is(err, syscall.ECONNRESET) {
			t.Fatalf("create gave %v", err)
		}
	}
	newest := c.get("/batches?limit=1").expect(t, 200, "data/0/input_file_id", files[1], "data/0/metadata/job", "j", "has_more", "true")
	c.get("/batches?limit=1&after="+at(newest.body, "last_id")).
		expect(t, 200, "data/0/input_file_id", files[0], "data/0/request_counts/failed", "1", "has_more", "false")
	c.get("/messages/batches").expect(t, 200, "data", "[]")

	c.do(t.Context(), http.MethodDelete, "/files/"+files[0], "").expect(t, 200, "deleted", "true")
	c.get("/files/"+files[0]).expect(t, 404)
	if got := server.Ledger(); got.FilesLeft != 1 || got.BatchesCreated != 2 || got.Calls[CreateBatch] != 2 {
		t.Errorf("ledger = %+v", got)
	}
}

func TestDemoKeepsItsBatchesBetweenProcesses(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "demo")
	synctest.Test(t, func(t *testing.T) {
		process := func() client { return clientOf(Demo(dir)) }
		process().chat("a").expect(t, 200)
		if _, err := os.Stat(dir); err == nil {
			t.Error("a live request made the folder")
		}
		whole, part := process().submit(t, batchFile(10)), process().submit(t, batchFile(10))
		time.Sleep(3 * time.Second)
		process().post(part+"/cancel", "").expect(t, 200)
		time.Sleep(3 * time.Second)
		for path, want := range map[string]int{whole: 10, part: 4} {
			ended := process().get(path)
			lines := process().results(t, ended, "output_file_id")
			if got := census(t, lines, "response/body/choices/0/message/content", "response/status_code"); got != fmt.Sprintf("[200:%d]", want) {
				t.Errorf("results %s, want %d", got, want)
			}
			input := "/files/" + at(ended.body, "input_file_id")
			process().do(t.Context(), http.MethodDelete, input, "").expect(t, 200)
			process().get(input).expect(t, 404)
		}
	})
}

func BenchmarkBatch(b *testing.B) {
	for _, lines := range []int{10, 100_000} {
		b.Run(fmt.Sprint(lines, " lines"), func(b *testing.B) {
			content := batchFile(lines)
			for b.Loop() {
				c := clientOf(New(Config{}))
				if got := c.results(b, c.get(c.submit(b, content)), "output_file_id"); len(got) != lines {
					b.Fatalf("%d results", len(got))
				}
			}
		})
	}
}
