//go:build !unix

package main

import (
	"os"
	"time"
)

// Neither is measured here, and the table shows a dash.

func peakBytes(*os.ProcessState) int64 { return 0 }

func ownCPU() time.Duration { return 0 }
