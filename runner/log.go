package runner

import (
	"fmt"
	"strings"
	"time"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/runner/throttle"
)

func (r *run) logThrottle(a *attempt) {
	if r.job.Observer == nil {
		return
	}
	var told []string
	if a.reply.RetryAfter > 0 {
		told = append(told, "retry after "+human.Duration(a.reply.RetryAfter))
	}
	for _, reading := range a.reply.Readings {
		text := string(reading.Dimension) + ":"
		if reading.Remaining != throttle.Unknown {
			text += " remaining " + human.Count(reading.Remaining)
		}
		if reading.Limit != throttle.Unknown {
			text += " limit " + human.Count(reading.Limit)
		}
		if reading.Reset != throttle.Unknown {
			text += " reset " + human.Duration(reading.Reset)
		}
		told = append(told, text)
	}
	if len(told) == 0 {
		told = append(told, "no limit headers")
	}
	r.notify(Debug, "throttled", "%s drew a 429%s (%s).", a.pack, r.laneName(a.lane), strings.Join(told, "; "))
}

func (r *run) logRetry(a *attempt, delay time.Duration) {
	r.notify(Debug, "retry", "%s failed%s (%s); trying again in %s.", a.pack, r.laneName(a.lane), describe(a.reply.Failure), human.Duration(delay))
}

func (p *pack) String() string {
	if len(p.items) == 1 {
		return fmt.Sprintf("Row %d", p.items[0].row)
	}
	return fmt.Sprintf("A pack of %s from row %d", human.Plural(len(p.items), "text"), p.items[0].row)
}
