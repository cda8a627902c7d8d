package quota

import (
	"slices"
	"sort"
	"time"
)

// A Task is a request and the time that the provider works on it.
type Task struct {
	Request
	Latency time.Duration
}

// Ideal returns the time at which a client that knows everything beforehand would finish. It sends
// the tasks in order, each at the first moment when the limits allow it and one of the server's
// slots is free. Zero slots means any number. Tasks that can never fit are left out.
func Ideal(config Config, slots int, tasks []Task) time.Duration {
	client := idealClient{account: New(config), slots: slots}
	var end time.Duration
	for _, task := range tasks {
		if client.send(task) {
			end = max(end, client.now+task.Latency)
		}
	}
	return end
}

type idealClient struct {
	account *Account
	slots   int
	now     time.Duration
	running []running // the first to end comes first
}

type running struct {
	Request
	ends time.Duration
}

func (c *idealClient) send(task Task) bool {
	if c.slots > 0 && len(c.running) == c.slots {
		c.finishOne()
	}
	for {
		refusal := c.account.check(c.now, task.Request)
		if refusal == nil {
			break
		}
		if refusal.TooLarge() {
			return false
		}
		if next := c.now + refusal.Wait; len(c.running) == 0 || next < c.running[0].ends {
			c.now = next
		} else {
			c.finishOne()
		}
	}
	c.account.take(task.Request)
	ends := c.now + task.Latency
	place := sort.Search(len(c.running), func(i int) bool { return c.running[i].ends > ends })
	c.running = slices.Insert(c.running, place, running{task.Request, ends})
	return true
}

func (c *idealClient) finishOne() {
	first := c.running[0]
	c.now, c.running = max(c.now, first.ends), c.running[1:]
	c.account.Finish(c.now, first.Request)
}
