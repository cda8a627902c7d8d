// Package report describes a job on one HTML page, which loads nothing and runs no script.
// The page's size is bounded, however many rows and runs the job has.
package report

import (
	"embed"
	"html/template"
	"io"
	"slices"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/progress"
	"github.com/batchllm/batchllm/runner"
)

// Mark stands near the start of every report, and tells one from a user's own file.
const Mark = `<meta name="generator" content="batchllm report">`

// mostCharacters bounds each text that comes from a user or a server.
const mostCharacters = 400

//go:embed page.html style.css
var files embed.FS

type page struct {
	Name    string
	Verdict verdict
	// Work is nil if no run has sent anything.
	Work   *work
	Errors errorList
	Runs   table
}

// A work is the account of the last run that sent anything.
type work struct {
	// Earlier says which run that was, where it is not the last.
	Earlier     string
	Figures     []figure
	Main        *chart
	Charts      []*chart
	Advice      []string
	Plan, Lanes table
}

// Write writes the page about the job whose output is called name.
func Write(w io.Writer, name string, status runner.Status) error {
	layout, err := template.New("page.html").Funcs(template.FuncMap{"foreign": foreign}).ParseFS(files, "*")
	if err != nil {
		return err
	}
	p := page{Name: name, Verdict: verdict{Tone: quiet, Headline: "No run has started"}}
	if runs := runsOf(status); len(runs) > 0 {
		last := runs[len(runs)-1]
		p.Verdict, p.Work, p.Errors, p.Runs = verdictOn(last), workOf(runs), errorsOf(last), runsTable(runs)
	}
	return layout.Execute(w, p)
}

func workOf(runs []run) *work {
	for _, r := range slices.Backward(runs) {
		if !r.worked() {
			continue
		}
		spans := r.spans()
		w := &work{Figures: figuresOf(r, spans), Plan: planTable(r, spans), Lanes: lanesTable(r.summary().Lanes), Advice: r.summary().Advice}
		w.Main, w.Charts = chartsOf(r, spans)
		if r.number < len(runs) {
			w.Earlier = "The last run that sent anything was run " + human.Count(r.number) + ", started " + progress.Moment(r.Started) + ". These are its figures."
		}
		return w
	}
	return nil
}

// foreign bounds a text, and makes visible the characters that would reorder the page. The template escapes markup.
func foreign(text string) string { return human.Clean(human.Clip(text, mostCharacters)) }
