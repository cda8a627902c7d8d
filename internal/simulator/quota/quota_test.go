package quota

import (
	"slices"
	"testing"
	"time"

	"github.com/batchllm/batchllm/planner"
)

const second = time.Second

func requests(limit Limit) Config {
	limit.Dimension = planner.Requests
	return Config{Limits: []Limit{limit}}
}

// drain admits requests until one is refused.
func drain(account *Account, now time.Duration) (admitted int, refusal *Refusal) {
	for ; refusal == nil; admitted++ {
		refusal = account.Admit(now, Request{})
	}
	return admitted - 1, refusal
}

func TestAlgorithms(t *testing.T) {
	neighboured := requests(Limit{Amount: 60})
	neighboured.Neighbour = Neighbour{Share: 0.5, Until: 20 * second}
	tests := []struct {
		name        string
		config      Config
		first       int
		wait        time.Duration
		later       time.Duration
		wantedLater int
	}{
		{"bucket", requests(Limit{Amount: 60}), 60, second, 10 * second, 10},
		{"short bucket", requests(Limit{Amount: 600, Window: second}), 10, second / 10, 10 * second, 10},
		{"part spent", requests(Limit{Amount: 60, Spent: 0.75}), 15, second, 5 * second, 5},
		{"fixed, before its end", requests(Limit{Amount: 60, Algorithm: Fixed, Phase: 0.25}), 60, 45 * second, 44 * second, 0},
		{"fixed, at its end", requests(Limit{Amount: 60, Algorithm: Fixed, Phase: 0.25}), 60, 45 * second, 45 * second, 60},
		{"sliding, too soon", requests(Limit{Amount: 60, Algorithm: Sliding}), 60, time.Minute, 59 * second, 0},
		{"sliding", requests(Limit{Amount: 60, Algorithm: Sliding}), 60, time.Minute, time.Minute, 60},
		{"daily", requests(Limit{Amount: 24, Per: Day}), 24, time.Hour, 2 * time.Hour, 2},
		{"raised", requests(Limit{Amount: 60, Changes: []Change{{10 * second, 120}}}), 60, second, 20 * second, 90},
		{"neighbour", neighboured, 59, second / 8, 30 * second, 21},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			account := New(tt.config)
			if got, refusal := drain(account, 0); got != tt.first || refusal.Wait != tt.wait {
				t.Errorf("at first: %d admitted, then wait %v; want %d, %v", got, refusal.Wait, tt.first, tt.wait)
			}
			if got, _ := drain(account, tt.later); got != tt.wantedLater {
				t.Errorf("at %v: %d admitted, want %d", tt.later, got, tt.wantedLater)
			}
		})
	}
}

func TestCharges(t *testing.T) {
	request := Request{Estimate: 100, InputTokens: 120, CachedTokens: 20, OutputTokens: 30, MaxTokens: 500}
	tests := []struct {
		config          Config
		admitted, ended float64
	}{
		{Config{Charge: Larger}, 500, 500},
		{Config{Charge: Sum}, 600, 600},
		{Config{Charge: Actual}, 120, 150},
		{Config{Charge: Actual, CacheReadsFree: true}, 100, 130},
	}
	for _, tt := range tests {
		tt.config.Limits = []Limit{{Dimension: planner.Tokens, Amount: 1000}}
		account := New(tt.config)
		account.Admit(0, request)
		admitted := 1000 - account.Status(0)[0].Remaining
		account.Finish(0, request)
		if ended := 1000 - account.Status(0)[0].Remaining; admitted != tt.admitted || ended != tt.ended {
			t.Errorf("%+v: charged %v, then %v; want %v, %v", tt.config, admitted, ended, tt.admitted, tt.ended)
		}
	}
}

func TestOutputBeingWrittenBlocksButDoesNotShow(t *testing.T) {
	account := New(Config{Charge: Actual, Limits: []Limit{
		{Dimension: planner.OutputTokens, Amount: 60},
		{Dimension: planner.Requests, Amount: 60, Hidden: true},
	}})
	account.Admit(0, Request{OutputTokens: 70})
	if refusal := account.Admit(0, Request{}); refusal == nil || refusal.Wait != 10*second || refusal.TooLarge() {
		t.Errorf("refusal = %+v, want a wait of 10s", refusal)
	}
	if got, want := account.Status(0), []Status{{planner.OutputTokens, 60, time.Minute, 60, 0}}; !slices.Equal(got, want) {
		t.Errorf("status = %v, want %v", got, want)
	}
}

func TestIdeal(t *testing.T) {
	tasks := slices.Repeat([]Task{{Request{InputTokens: 10}, 2 * second}}, 100)
	tests := []struct {
		name   string
		config Config
		slots  int
		want   time.Duration
	}{
		{"no limits", Config{}, 0, 2 * second},
		{"slots", Config{}, 10, 20 * second},
		{"bucket", requests(Limit{Amount: 60}), 0, 42 * second},
		{"fixed", requests(Limit{Amount: 30, Algorithm: Fixed, Phase: 0.5}), 0, 152 * second},
		{"never fits", Config{Limits: []Limit{{Dimension: planner.Tokens, Amount: 5}}}, 0, 0},
	}
	for _, tt := range tests {
		if got := Ideal(tt.config, tt.slots, tasks); got.Round(time.Millisecond) != tt.want {
			t.Errorf("%s: Ideal = %v, want %v", tt.name, got, tt.want)
		}
	}
}
