package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/batchllm/batchllm/backoff"
	"github.com/batchllm/batchllm/runner"
)

// variables is a getenv for "A=1 B=2".
func variables(list string) func(string) string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(list) {
		variable, value, _ := strings.Cut(pair, "=")
		values[variable] = value
	}
	return func(variable string) string { return values[variable] }
}

// invoke runs a command with no variables, so that it has no key to send anything with.
func invoke(line string) (code int, stdout, stderr string) {
	var out, messages strings.Builder
	code = newInvocation(strings.NewReader(""), &out, &messages, variables("")).main(strings.Fields(line))
	return code, out.String(), messages.String()
}

func TestMistakesAreExplained(t *testing.T) {
	const run, embed = "run in -o out ", "embed in -o out "
	for line, want := range map[string]string{
		"":                                     "--provider demo",
		"rnu in":                               "did you mean run?",
		"run":                                  "INPUT is missing",
		"run in":                               "-o is missing",
		"run in -o":                            "-o needs a value",
		"run in -o --quiet":                    "-o needs a value",
		"run in -o out-{shard}":                "no --shard",
		"merge a b":                            "-o must name a file",
		"status a b":                           "takes one OUT",
		"status out --rpm 5":                   "--rpm is a flag of run, embed and plan, not of status",
		"run in out":                           "type batchllm run INPUT -o OUT",
		run + "--system app.go":                "to send its text, type @app.go",
		run + "--schema {}":                    "save the schema in a file",
		run + "--schema app.go":                "not valid JSON on line 1",
		run + "--model llama3":                 "for a server of your own --base-url",
		embed + "--provider anthropic":         "anthropic makes no embeddings",
		run + "--mdoel m":                      "did you mean --model?",
		run + "--provider antropic":            "did you mean anthropic?",
		run + "--chunk 5":                      "--chunk is a flag of embed and plan, not of run",
		run + "--tokens 5":                     "--tokens is a flag of plan",
		run + "--max-cost 0":                   "must be more than 0",
		run + "--base-url=":                    "not a URL",
		run + "--jitter lots":                  "use full, equal or none",
		run + "--timeout 30":                   "with a unit",
		run + "--param effort=low":             `--param 'effort="text"'`,
		run + "--price 2":                      "both input and output",
		run + "--price 1,2,300":                "use IN,OUT",
		run + "--keep-answers colour":          "max-tokens",
		run + "--quiet=maybe":                  "takes no value",
		run + "--quiet --verbose":              "contradict",
		run + "--limit 1 --random 1":           "use one",
		run + "--field a --template b":         "use one",
		run + "--detach":                       "needs --batch-api",
		run + "--base-delay 9s --max-delay 1s": "must not be more than --max-delay",
		run + "--json --wrong":                 `"error":"there is no flag --wrong`,
		embed + "--system hi":                  "--system is a flag of run and plan, not of embed",
		embed + "--overlap 5":                  "needs --chunk",
		embed + "--chunk 5 --overlap 5":        "less than --chunk",
	} {
		if code, stdout, stderr := invoke(line); code != exitNeedsFixing || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%q: exit %d, %q, %q; want exit 2 and %q", line, code, stdout, stderr, want)
		}
	}
}

func TestMistakesDoNotEchoSecrets(t *testing.T) {
	for _, flags := range []string{
		"--api-key s3cr3t", "--apikey=s3cr3t", "--headr=X:s3cr3t", "--header s3cr3t", "--header X: Bearer s3cr3t", "--header:s3cr3t",
		"--base-url ftp://me:s3cr3t@host", "--base-url http://me:s3cr3t@host:port",
		"--base-url http://127.0.0.1 --api-key-env sk-s3cr3t", "--base-url http://127.0.0.1 --api-key-env gsk_s3cr3t",
		"--base-url http://127.0.0.1 --api-key-env A1B2S3CR3TC3D4", "--api-key-env s3cr3t",
	} {
		if code, _, stderr := invoke("run in -o out " + flags); code != exitNeedsFixing || strings.Contains(strings.ToLower(stderr), "s3cr3t") {
			t.Errorf("%s: exit %d, %q", flags, code, stderr)
		}
	}
}

func TestHelp(t *testing.T) {
	for _, command := range append(commandNames(0), "") {
		code, help, _ := invoke(command + " --help")
		if _, same, _ := invoke("help " + command); code != exitOK || same != help || !strings.Contains(help, "batchllm "+command) {
			t.Errorf("%s --help: exit %d, %q", command, code, help)
		}
		for line := range strings.SplitSeq(help, "\n") {
			if len(line) > helpColumns {
				t.Errorf("%s --help is too wide: %q", command, line)
			}
		}
	}
}

func TestHelpGivesTheRealDefaults(t *testing.T) {
	stated := func(flag string) string {
		_, text, _ := strings.Cut(optionNamed(flag).usage, "(default: ")
		return strings.TrimSuffix(text, ")")
	}
	for flag, want := range map[string]time.Duration{
		"base-delay": backoff.DefaultBase, "max-delay": backoff.DefaultMax, "timeout": runner.DefaultTimeout, "max-wait": runner.DefaultMaxWait,
	} {
		checkParser(t, duration, map[string]time.Duration{stated(flag): want})
	}
	checkParser(t, count, map[string]int{stated("max-retries"): runner.DefaultMaxRetries})
}

func TestEveryFlagIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/usage.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range allOptions {
		if !strings.Contains(string(page), "`--"+o.name+" ") && !strings.Contains(string(page), "`--"+o.name+"`") {
			t.Errorf("docs/usage.md lacks --%s", o.name)
		}
	}
}

func TestSignals(t *testing.T) {
	interrupted := &runner.StopError{Reason: runner.ErrInterrupted, Err: errors.New("interrupted")}
	const inFlight = time.Minute
	sending := func(ctx context.Context, job runner.Job) (runner.Summary, error) {
		job.Observer(runner.Opening{})
		<-job.Drain
		select {
		case <-ctx.Done():
		case <-time.After(inFlight):
		}
		return runner.Summary{}, interrupted
	}
	readingAPipe := func(context.Context, runner.Job) (runner.Summary, error) {
		time.Sleep(time.Hour)
		return runner.Summary{}, nil
	}
	tests := []struct {
		name  string
		task  task
		gaps  []time.Duration
		takes time.Duration
	}{
		{"one drains", sending, []time.Duration{time.Second}, time.Second + inFlight},
		{"an echo is not a second", sending, []time.Duration{time.Second, time.Millisecond}, time.Second + inFlight},
		{"a second leaves at once", sending, []time.Duration{time.Second, time.Second}, 2 * time.Second},
		{"a stuck task is left behind", readingAPipe, []time.Duration{time.Second}, time.Second + exitGrace},
	}
	for _, tt := range tests {
		synctest.Test(t, func(t *testing.T) {
			in := newInvocation(nil, io.Discard, io.Discard, variables(""))
			in.command = commandNamed("run")
			in.startDisplay()
			signals := make(chan os.Signal, 2)
			go func() {
				for _, gap := range tt.gaps {
					time.Sleep(gap)
					signals <- syscall.SIGTERM
				}
			}()
			start := time.Now()
			ending := in.ending(in.watch(t.Context(), tt.task, signals))
			if took := time.Since(start); ending.ExitCode != exitTerminated || took != tt.takes {
				t.Errorf("%s: exit %d after %v, want 143 after %v", tt.name, ending.ExitCode, took, tt.takes)
			}
			in.display.Finish(ending)
			time.Sleep(time.Hour)
		})
	}
}

func TestAClosedTerminalCollectsTheAnswersInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := newInvocation(nil, io.Discard, io.Discard, variables(""))
		in.command = commandNamed("run")
		in.startDisplay()
		signals := make(chan os.Signal, 2)
		ending := in.ending(in.watch(t.Context(), func(ctx context.Context, job runner.Job) (runner.Summary, error) {
			job.Observer(runner.Opening{})
			for range 2 {
				signals <- syscall.SIGHUP
				time.Sleep(time.Minute)
			}
			if <-job.Drain; ctx.Err() != nil {
				t.Error("the requests in flight were cancelled")
			}
			return runner.Summary{}, &runner.StopError{Reason: runner.ErrInterrupted, Err: errors.New("interrupted")}
		}, signals))
		if in.display.Finish(ending); ending.ExitCode != exitHungUp {
			t.Errorf("exit %d, want 129", ending.ExitCode)
		}
	})
}

func TestAFullDiskPromisesOnlyWhatWasStored(t *testing.T) {
	got := kept(runner.ErrStorage, runner.Summary{Items: 600, Missing: 264, Output: "out.partial", Resumable: true})
	if want := "Every stored answer is kept. Any that the disk did not take will be bought again."; got != want {
		t.Errorf("got %q", got)
	}
}

func TestResultsCannotSteerATerminal(t *testing.T) {
	var shown strings.Builder
	const line = "a,\x1b[2J,ok\r\n"
	if n, err := io.WriteString(screen{&shown}, line); n != len(line) || err != nil || shown.String() != `a,\u001b[2J,ok`+"\r\n" {
		t.Errorf("wrote %d bytes as %q, %v", n, shown.String(), err)
	}
}
