//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

func peakBytes(state *os.ProcessState) int64 {
	unit := int64(1024)
	if runtime.GOOS == "darwin" {
		unit = 1
	}
	return unit * int64(state.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // it has 32 bits on some systems
}

func ownCPU() time.Duration {
	var own syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &own) // it fails only for bad arguments
	return time.Duration(own.Utime.Nano() + own.Stime.Nano())
}
