package backoff_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/batchllm/batchllm/backoff"
)

func ExamplePolicy_Delay() {
	policy := backoff.Policy{Base: time.Second, Max: 8 * time.Second, Jitter: backoff.None}
	for attempt := range 5 {
		fmt.Println(policy.Delay(attempt, 0))
	}
	floor := backoff.RetryAfter(http.Header{"Retry-After": {"20"}}, time.Now())
	fmt.Println(policy.Delay(0, floor))
	// Output:
	// 1s
	// 2s
	// 4s
	// 8s
	// 8s
	// 20s
}

func ExampleBreaker() {
	var breaker backoff.Breaker
	now := time.Now()
	for breaker.Wait(now) == 0 {
		breaker.Failed(now, breaker.Begin(now), 0)
	}
	fmt.Println("down: probe in", breaker.Wait(now))

	now = now.Add(breaker.Wait(now))
	breaker.Succeeded(breaker.Begin(now))
	_, open := breaker.Open()
	fmt.Println("open:", open)
	// Output:
	// down: probe in 1s
	// open: false
}
