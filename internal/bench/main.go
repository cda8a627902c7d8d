// Command bench times every feature of batchllm, through the command and through the library,
// and prints a Markdown table. It builds the command, makes its own inputs and serves the
// simulator on loopback. Run it from anywhere in the module:
//
//	go run ./internal/bench -scale medium -cases 'resume|plan'
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
)

type options struct {
	scale    scale
	cases    *regexp.Regexp
	rows     int
	profiles string
}

func main() {
	var err error
	if role := os.Getenv(roleVariable); role != "" {
		err = play(role, os.Args[1:])
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err = run(ctx, parseFlags(), os.Stdout)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	o := options{scale: small}
	flag.Func("scale", "tiny, small, medium or large, which needs 35 GB in TMPDIR (default small)", func(name string) error {
		if o.scale = scale(slices.Index(scaleNames[:], name)); o.scale < 0 {
			return fmt.Errorf("use one of %v", scaleNames)
		}
		return nil
	})
	flag.Func("cases", "a regular expression that picks cases by name (default all)", func(pattern string) (err error) {
		o.cases, err = regexp.Compile(pattern)
		return err
	})
	flag.IntVar(&o.rows, "rows", 0, "one size for every case, in place of the scale's")
	flag.StringVar(&o.profiles, "profiles", "", "a folder for a CPU profile of each case through the library")
	flag.Parse()
	return o
}

func run(ctx context.Context, o options, w io.Writer) error {
	picked := slices.DeleteFunc(slices.Clone(cases), func(c benchCase) bool { return o.cases != nil && !o.cases.MatchString(c.name) })
	if len(picked) == 0 {
		return fmt.Errorf("no case matches %q; -scale tiny shows them all", o.cases)
	}
	b, err := newBench(ctx, o)
	if err != nil {
		return err
	}
	defer b.close()
	writeHead(w, o)
	for _, c := range picked {
		sizes := c.sizes[o.scale]
		if o.rows > 0 {
			sizes = []int{o.rows}
		}
		for _, rows := range sizes {
			result, err := b.measure(ctx, &c, rows)
			if err != nil {
				return fmt.Errorf("%s, %d rows: %w", c.name, rows, err)
			}
			result.write(w)
		}
	}
	return nil
}
