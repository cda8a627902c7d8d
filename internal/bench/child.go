package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// The benchmark starts copies of itself in two roles.
const (
	roleVariable = "BENCH_ROLE"
	// A library runs one case, so that its CPU and memory are not mixed with the simulator's.
	roleLibrary = "library"
	// A timer runs a program and prints its usage. Linux starts a child's peak memory at its
	// parent's, so the parent must be a fresh process and not the one that holds the simulator.
	roleTimer = "timer"
)

// A usage is what one process took.
type usage struct {
	WallSeconds, CPUSeconds float64
	PeakBytes               int64
}

func play(role string, args []string) error {
	if role == roleTimer {
		return timeProgram(args)
	}
	return callLibrary(args[0], args[1], args[2])
}

func timeProgram(args []string) error {
	program := exec.Command(args[0], args[1:]...)
	program.Env, program.Stderr = environment(roleLibrary), os.Stderr
	started := time.Now()
	if err := program.Run(); err != nil {
		return err
	}
	wall, state := time.Since(started), program.ProcessState
	return json.MarshalWrite(os.Stdout, usage{wall.Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), peakBytes(state)})
}

// environment leaves out the user's keys, proxies and settings.
func environment(role string) []string {
	// Under the race detector, each child would otherwise sleep for a second as it exits.
	return []string{roleVariable + "=" + role, "TMPDIR=" + os.TempDir(), "GORACE=atexit_sleep_ms=0"}
}

func callLibrary(name, url, profilePath string) error {
	at := slices.IndexFunc(cases, func(c benchCase) bool { return c.name == name })
	if at < 0 {
		return fmt.Errorf("there is no case %q", name)
	}
	if profilePath != "" {
		profile, err := os.Create(profilePath)
		if err != nil {
			return err
		}
		defer profile.Close()
		if err := pprof.StartCPUProfile(profile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return cases[at].call(context.Background(), url)
}
