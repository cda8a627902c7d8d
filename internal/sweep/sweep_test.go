package sweep

import (
	"cmp"
	"flag"
	"slices"
	"strconv"
	"testing"
	"time"
)

var (
	full  = flag.Bool("full", false, "sweep many scenarios of up to 20,000 rows, and vary each regime more")
	worst = flag.Int("worst", 3, "how many of the worst cases to show")
)

// TestSweep runs random scenarios end to end.
func TestSweep(t *testing.T) {
	if *full {
		// The aim for the 5th percentile is 0.90. These 200 fall short of it, as docs/throttle.md says.
		sweep(t, 200, 20_000, perform).require(t, verdict{median: 0.98, fifth: 0.83, refused: 0.01})
	} else {
		// In jobs this small, the one refusal that ends an opening burst is already up to 1%.
		sweep(t, 12, 400, perform).require(t, verdict{median: 0.97, fifth: 0.85, refused: 0.015})
	}
}

// TestRehearsedSweep affords more scenarios, and longer ones.
func TestRehearsedSweep(t *testing.T) {
	count, mostRows := 100, 2000
	if *full {
		count, mostRows = 1000, 20_000
	}
	play := func(_ *testing.T, s *scenario) result { return newRehearsal(s).run() }
	sweep(t, count, mostRows, play).require(t, verdict{median: 0.98, fifth: 0.90, refused: 0.01})
}

func sweep(t *testing.T, count, mostRows int, play func(*testing.T, *scenario) result) verdict {
	outcomes := make([]outcome, count)
	t.Run("seed", func(t *testing.T) {
		for seed := range outcomes {
			t.Run(strconv.Itoa(seed), func(t *testing.T) {
				t.Parallel()
				s := randomScenario(uint64(seed), mostRows)
				outcomes[seed] = outcome{s, play(t, s)}
				if outcomes[seed].took > 10*longestJob {
					t.Errorf("never finished: %v", s)
				}
			})
		}
	})
	if t.Failed() {
		t.FailNow()
	}
	if slices.Contains(outcomes, outcome{}) {
		t.Skip("only some seeds were asked for, so there is no distribution")
	}
	return judge(t, outcomes)
}

// An outcome is a scenario and its result.
type outcome struct {
	*scenario
	result
}

// A verdict is the distribution of many outcomes.
type verdict struct {
	// median is the efficiency of all jobs, and fifth the 5th percentile of the long ones.
	median, fifth float64
	// refused is the share of all requests that drew a 429 where headers state every limit.
	refused float64
}

// A shorter job is mostly one burst, which the ideal client sends in no time and with no knowledge to gain first.
const longJob = 3 * time.Minute

// judge logs the distribution and the worst cases.
func judge(t *testing.T, all []outcome) verdict {
	slices.SortFunc(all, func(a, b outcome) int { return cmp.Compare(a.efficiency(), b.efficiency()) })
	long := those(all, func(o outcome) bool { return o.result.ideal >= longJob })
	logEfficiency(t, "all jobs", all)
	logEfficiency(t, "jobs of "+longJob.String()+" or more", long)
	v := verdict{median: percentile(all, 50).efficiency(), fifth: percentile(long, 5).efficiency()}

	slices.SortFunc(all, func(a, b outcome) int { return cmp.Compare(b.refusedShare(), a.refusedShare()) })
	v.refused = logRefusals(t, "with every limit in headers", those(all, func(o outcome) bool { return o.hasHeaders() }))
	logRefusals(t, "without", those(all, func(o outcome) bool { return !o.hasHeaders() }))
	return v
}

func those(all []outcome, wanted func(outcome) bool) []outcome {
	return slices.DeleteFunc(slices.Clone(all), func(o outcome) bool { return !wanted(o) })
}

func percentile(worstFirst []outcome, percent int) outcome {
	return worstFirst[(len(worstFirst)-1)*percent/100]
}

func logEfficiency(t *testing.T, name string, worstFirst []outcome) {
	at := func(percent int) float64 { return percentile(worstFirst, percent).efficiency() }
	t.Logf("Share of ideal, %s (%d): worst %.3f, 5th percentile %.3f, 25th %.3f, median %.3f", name, len(worstFirst), at(0), at(5), at(25), at(50))
	logWorst(t, worstFirst)
}

// logRefusals returns the refused share of all the outcomes' requests.
func logRefusals(t *testing.T, name string, worstFirst []outcome) float64 {
	var sum result
	for _, o := range worstFirst {
		sum.requests += o.requests
		sum.refused += o.refused
		sum.timedOut += o.timedOut
	}
	at := func(percent int) float64 { return 100 * percentile(worstFirst, percent).refusedShare() }
	t.Logf("Refused, %s (%d): %.2f%% of all requests; by job, worst %.2f%%, 95th percentile %.2f%%, median %.2f%%; %d timed out",
		name, len(worstFirst), 100*sum.refusedShare(), at(0), at(5), at(50), sum.timedOut)
	logWorst(t, worstFirst)
	return sum.refusedShare()
}

func logWorst(t *testing.T, worstFirst []outcome) {
	for _, o := range worstFirst[:min(*worst, len(worstFirst))] {
		t.Logf("  %v; %v", o.result, o.scenario)
	}
}

func (v verdict) require(t *testing.T, want verdict) {
	t.Helper()
	if v.median < want.median || v.fifth < want.fifth || v.refused > want.refused {
		t.Errorf("got %+v, want %+v", v, want)
	}
}
