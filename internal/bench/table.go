package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/batchllm/batchllm/internal/human"
)

// A result is one line of the table.
type result struct {
	name             string
	rows             int
	inputBytes       int64
	command, library sample
}

func writeHead(w io.Writer, o options) {
	flags := "-scale " + scaleNames[o.scale]
	if o.cases != nil {
		flags += fmt.Sprintf(" -cases '%s'", o.cases)
	}
	if o.rows > 0 {
		flags += fmt.Sprint(" -rows ", o.rows)
	}
	fmt.Fprintf(w, "`go run ./internal/bench %s` on %s, %s, %s/%s, %s.\n\n",
		flags, hardware(), human.Plural(runtime.NumCPU(), "core"), runtime.GOOS, runtime.GOARCH, runtime.Version())
	fmt.Fprint(w, "The simulator answers on loopback with no latency, so the time of `start-up` is all overhead. "+
		"It shares the cores: its CPU slows the wall time, and is in no other column.\n\n"+
		"| Case | Rows | Input | Requests | Wall | CPU | CPU a row | Peak memory | Library: wall | CPU | Peak memory | Simulator's CPU |\n"+
		"|---"+strings.Repeat("|--:", 11)+"|\n")
}

func (r result) write(w io.Writer) {
	cells := []string{
		r.name, human.Count(r.rows), size(r.inputBytes), human.Count(r.command.requests),
		seconds(r.command.WallSeconds), seconds(r.command.CPUSeconds), seconds(r.command.CPUSeconds / float64(r.rows)), size(r.command.PeakBytes),
		seconds(r.library.WallSeconds), seconds(r.library.CPUSeconds), size(r.library.PeakBytes), seconds(r.command.simulatorCPU.Seconds()),
	}
	if r.command.requests == 0 {
		cells[len(cells)-1] = seconds(0)
	}
	fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
}

func seconds(s float64) string { return inUnits(s*1e6, "µs", "ms", "s") }

func size(bytes int64) string { return inUnits(float64(bytes)/1e3, "kB", "MB", "GB") }

// inUnits words an amount of the first unit. Each of the others is a thousand of the one before.
func inUnits(amount float64, units ...string) string {
	switch {
	case amount == 0:
		return "–"
	case amount >= 999.5 && len(units) > 1:
		return inUnits(amount/1000, units[1:]...)
	case amount < 9.95:
		return fmt.Sprintf("%.1f %s", amount, units[0])
	default:
		return fmt.Sprintf("%.0f %s", amount, units[0])
	}
}

func hardware() string {
	var memoryKiB int64
	model := procField("/proc/cpuinfo", "model name")
	if _, err := fmt.Sscan(procField("/proc/meminfo", "MemTotal"), &memoryKiB); err != nil || model == "" {
		return "a processor that the system does not name"
	}
	return model + " with " + size(memoryKiB<<10)
}

func procField(path, name string) string {
	text, _ := os.ReadFile(path) // only Linux has it
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
