package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/batchllm/batchllm/internal/simulator"
)

// patience bounds a wait for something that a working command does at once.
const patience = time.Minute

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"batchllm": main}) }

// TestScripts runs the command as a user would, against simulated providers on loopback.
// internal/testdata/README.md describes the commands that the scripts use.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("internal", "testdata"),
		Setup:               setup,
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "rows": rows, "answers": answers, "await": await, "signal": signal, "ended": ended,
			"serve": serve, "seen": seen, "heal": heal, "nowhere": nowhere,
		},
	})
}

// A world is what one script has started.
type world struct {
	servers   map[string]*server
	signalled *exec.Cmd
}

func worldOf(ts *testscript.TestScript) *world { return ts.Value("world").(*world) }

func setup(env *testscript.Env) error {
	env.Values["world"] = &world{servers: map[string]*server{}}
	// Loopback bypasses a proxy, so only a request for a real host can arrive at this one.
	tripwire := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		env.T().(testing.TB).Errorf("the command tried to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	env.Defer(tripwire.Close)
	env.Setenv("HTTPS_PROXY", tripwire.URL)
	env.Setenv("HTTP_PROXY", tripwire.URL)
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	root, err := os.Getwd()
	env.Setenv("REPO", root)
	// A script that builds an example shares this build's caches.
	home, _ := os.UserHomeDir()
	env.Setenv("REAL_HOME", home)
	for _, variable := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOFLAGS"} {
		env.Setenv(variable, os.Getenv(variable))
	}
	return err
}

// exits CODE ARG... runs batchllm and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec("batchllm", args[1:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// rows FILE FIRST LAST [MARK] appends the rows {"id": N, "prompt": "prompt N MARK"} to a file.
func rows(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.OpenFile(ts.MkAbs(args[0]), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	ts.Check(err)
	defer file.Close()
	first, _ := strconv.Atoi(args[1])
	last, _ := strconv.Atoi(args[2])
	for n := first; n <= last; n++ {
		fmt.Fprintf(file, `{"id":%d,"prompt":%q}`+"\n", n, strings.Join(append([]string{"prompt", strconv.Itoa(n)}, args[3:]...), " "))
	}
}

// answers FILE N checks that an output has N lines in order, and that each ok one answers its own prompt.
func answers(ts *testscript.TestScript, _ bool, args []string) {
	count := 0
	for text := range strings.Lines(ts.ReadFile(args[0])) {
		var line struct {
			Row    int    `json:"row"`
			Status string `json:"status"`
			Output string `json:"output"`
			Input  struct {
				Prompt string `json:"prompt"`
			} `json:"input"`
		}
		ts.Check(json.Unmarshal([]byte(text), &line))
		if count++; line.Row != count || line.Status == "ok" && !strings.HasPrefix(line.Output, simulator.Mark(line.Input.Prompt)) {
			ts.Fatalf("line %d is out of place, or answers another prompt: %s", count, text)
		}
	}
	if strconv.Itoa(count) != args[1] {
		ts.Fatalf("%s has %d lines, want %s", args[0], count, args[1])
	}
}

// await FILE REGEXP waits until a file matches. The name of a server stands for its log.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))
		if s := worldOf(ts).servers[args[0]]; s != nil {
			text = []byte(s.report())
		}
		if pattern.Match(text) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%s never matched:\n%s", args[0], text)
		}
	}
}

// signal INT|TERM|KILL signals the command in the background.
func signal(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "KILL": os.Kill}
	worldOf(ts).signalled = ts.BackgroundCmds()[0]
	ts.Check(worldOf(ts).signalled.Process.Signal(signals[args[0]]))
}

// ended CODE, after wait, checks the exit code of the command that was signalled.
func ended(ts *testscript.TestScript, _ bool, args []string) {
	if code := worldOf(ts).signalled.ProcessState.ExitCode(); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// nowhere TEXT PATH... checks that a text is in no file under the paths.
func nowhere(ts *testscript.TestScript, _ bool, args []string) {
	for _, root := range args[1:] {
		ts.Check(filepath.WalkDir(ts.MkAbs(root), func(path string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.Contains(ts.ReadFile(path), args[0]) {
				return fmt.Errorf("%s holds %q", path, args[0])
			}
			return err
		}))
	}
}

// A server is a simulated provider that logs its requests, and misbehaves as a prompt's mark asks until it is healed.
type server struct {
	*simulator.Server
	healed chan struct{}

	mu   sync.Mutex
	log  []string
	held int
}

// serve NAME [FLAG...] starts a server and puts its URL in $NAME.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	s := &server{healed: make(chan struct{})}
	config := simulator.Config{Script: s.rule}
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	flags.StringVar(&config.Key, "key", "", "")
	model := flags.String("model", "", "")
	stall := flags.Float64("stall", 0, "")
	redirect := flags.String("redirect", "", "")
	ts.Check(flags.Parse(args[1:]))
	config.Models, config.OnlyListed = strings.Fields(*model), *model != ""
	config.Batches.Courses = []simulator.Course{{Unfinished: *stall}}
	s.Server = simulator.New(config)

	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		line := r.Method + " " + r.URL.String()
		for _, name := range slices.Sorted(maps.Keys(r.Header)) {
			line += fmt.Sprintf(" [%s: %s]", name, strings.Join(r.Header[name], ", "))
		}
		s.record(line, 0)
		if *redirect != "" {
			http.Redirect(w, r, *redirect+r.URL.Path, http.StatusTemporaryRedirect)
			return
		}
		s.ServeHTTP(w, r)
	}))
	ts.Defer(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	worldOf(ts).servers[args[0]] = s
	ts.Setenv(args[0], listener.URL)
}

func (s *server) record(line string, held int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log, s.held = append(s.log, line), s.held+held
}

func (s *server) rule(request *simulator.Request) *simulator.Reply {
	s.record("body "+string(request.Body), 0)
	_, mark, _ := strings.Cut(request.Prompt, "#")
	select {
	case <-s.healed:
		return nil
	default:
	}
	if mark == "hold" {
		s.record("holding "+request.Prompt, 1)
		select {
		case <-s.healed:
		case <-request.HTTP.Context().Done():
			return &simulator.Reply{Fault: simulator.Reset}
		}
	}
	refusal := func(status int, code, message string) *simulator.Reply {
		return &simulator.Reply{Status: status, Body: fmt.Sprintf(`{"error":{"code":%q,"type":%[1]q,"message":"%s"}}`, code, message)}
	}
	return map[string]*simulator.Reply{
		"bad":    refusal(400, "invalid_request_error", `no good \u001b[2J`),
		"echo":   refusal(400, "invalid_request_error", fmt.Sprint("you sent ", request.HTTP.Header["Authorization"], request.HTTP.Header["X-Secret"], request.HTTP.URL)),
		"broke":  refusal(429, "insufficient_quota", "no credit"),
		"daily":  refusal(429, "rate_limit_exceeded", "Rate limit reached on requests per day (RPD). Please try again in 9h."),
		"busy":   refusal(429, "rate_limit_exceeded", "slow down"),
		"down":   {Fault: simulator.ServerError},
		"refuse": {Answer: &simulator.Answer{Text: "I cannot.", Refused: true}},
		"cut":    {Answer: &simulator.Answer{Text: "It was a dark and", Truncated: true}},
	}[mark]
}

func (s *server) report() string {
	ledger := s.Ledger()
	billed := 0
	for _, bills := range ledger.Billed {
		billed += bills.Live + bills.Batch
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("%s\nrequests %d\nbilled %d\nrepaid %d\nheld %d\nbatches %d\nopen %d\n",
		strings.Join(s.log, "\n"), ledger.Requests, billed, ledger.Repaid(), s.held, ledger.BatchesCreated, ledger.BatchesOpen)
}

// seen NAME prints a server's requests since the last seen, and its totals since it started.
func seen(ts *testscript.TestScript, _ bool, args []string) {
	s := worldOf(ts).servers[args[0]]
	fmt.Fprint(ts.Stdout(), s.report())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = nil
}

// heal NAME makes a server answer the requests that it holds, and ignore marks from now on.
func heal(ts *testscript.TestScript, _ bool, args []string) {
	close(worldOf(ts).servers[args[0]].healed)
}
