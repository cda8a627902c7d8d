// Package cli is the batchllm command: a thin layer that fills a runner.Job
// from flags and variables, and turns the job's ending into an exit code.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/batchllm/batchllm/internal/progress"
	"github.com/batchllm/batchllm/runner"
)

// version is set by the linker in a release.
var version string

// Main runs the command and returns its exit code. The arguments exclude the program's name.
func Main(args []string) int {
	tuneCollector(os.Getenv)
	// A reader that goes away must be an error to handle, not the death of a paid job.
	signal.Ignore(syscall.SIGPIPE)
	return newInvocation(os.Stdin, os.Stdout, os.Stderr, os.Getenv).main(args)
}

// An invocation is one use of the command, from its arguments to its ending.
type invocation struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string

	command *command
	// typed holds the flags in the order in which they stood.
	typed []assignment
	settings

	// The rest is set by a command that runs a job.
	display *progress.Display
	summary runner.Summary
	// keyAdvice says where the endpoints' keys came from, in case one is refused.
	keyAdvice []string
	signal    os.Signal
}

func newInvocation(stdin io.Reader, stdout, stderr io.Writer, getenv func(string) string) *invocation {
	return &invocation{stdin: stdin, stdout: stdout, stderr: stderr, getenv: getenv}
}

func (in *invocation) main(args []string) int {
	ending := in.ending(in.dispatch(args))
	switch {
	case in.display != nil:
		in.display.Finish(ending)
	case ending.ExitCode != exitOK:
		progress.Tell(in.stderr, progress.Options{JSON: in.json}, ending)
	}
	return ending.ExitCode
}

func (in *invocation) dispatch(args []string) error {
	line := splitLine(args)
	in.command, in.json = line.command, line.json
	switch {
	case line.help:
		return in.print(helpOf(line.command))
	case line.version:
		return in.print("batchllm " + buildVersion() + "\n")
	case line.err != nil:
		return line.err
	case line.command == nil:
		if !in.json {
			fmt.Fprintln(in.stderr, programHelp())
		}
		return errors.New("no command was given")
	}
	return in.app().Run(line.flagsFirst())
}

// app is the command table in urfave/cli's terms. Help and errors have their own wording, so its own are off.
func (in *invocation) app() *cli.App {
	app := &cli.App{Name: "batchllm", HideHelp: true, ExitErrHandler: func(*cli.Context, error) {}}
	for _, c := range commands() {
		app.Commands = append(app.Commands, &cli.Command{
			Name:         c.name,
			Flags:        in.flagsOf(c),
			HideHelp:     true,
			OnUsageError: func(_ *cli.Context, err error, _ bool) error { return err },
			Before:       func(*cli.Context) error { return in.readSettings() },
			Action:       func(ctx *cli.Context) error { return c.action(in, ctx.Context, ctx.Args().Slice()) },
		})
	}
	return app
}

func (in *invocation) flagsOf(c *command) []cli.Flag {
	var flags []cli.Flag
	for _, o := range c.options() {
		flags = append(flags, &cli.GenericFlag{Name: o.name, Value: recorder{o, &in.typed}})
	}
	return flags
}

// startDisplay begins the telling of a job. Its ending is told by main.
func (in *invocation) startDisplay() {
	options := progress.Options{
		Quiet: in.quiet, Verbose: in.verbose, JSON: in.json,
		Limits: in.job.Limits, Source: func(flag string) string { return in.sources[flag] },
	}
	// Results on the same terminal would be torn by a bar.
	sharesTerminal := in.output == stdio && columnsOf(in.stdout) != nil
	if !sharesTerminal && in.getenv("TERM") != "dumb" {
		options.Columns = columnsOf(in.stderr)
	}
	in.display = progress.Start(in.stderr, options)
	for _, notice := range in.notices {
		in.display.Observe(notice)
	}
}

func (in *invocation) print(text string) error {
	if _, err := io.WriteString(in.stdout, text); err != nil {
		return fmt.Errorf("cannot write to standard output: %w", err)
	}
	return nil
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
