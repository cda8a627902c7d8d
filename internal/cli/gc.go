package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// A small heap may grow by smallHeadroom between collections, which makes them few. That tapers
	// off by a taper-th of its size.
	smallHeadroom, taper = 21 << 20, 8
	// A large one is mostly the journal's index, which holds no pointers and so is cheap to
	// collect around. It may grow by largePercent, where Go's default would let it double.
	largePercent = 20
	// Go scales its least heap, of this size, by the percentage too.
	runtimeMinHeap = 4 << 20
)

// tuneCollector fits the collector's headroom to the live heap after every collection,
// unless the user has set a policy.
func tuneCollector(getenv func(string) string) {
	if getenv("GOGC") == "" && getenv("GOMEMLIMIT") == "" {
		retune()
	}
}

func retune() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var live uint64
	for _, sample := range samples {
		live += sample.Value.Uint64()
	}
	debug.SetGCPercent(gcPercent(live))
	// Nothing refers to the sentinel, so the next collection frees it and calls back.
	sentinel := new(*byte)
	runtime.AddCleanup(sentinel, func(struct{}) { retune() }, struct{}{})
}

func gcPercent(live uint64) int {
	return max(largePercent, int(100*smallHeadroom/max(live, runtimeMinHeap))-100/taper)
}
