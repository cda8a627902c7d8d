package plan

import (
	"cmp"

	"github.com/batchllm/batchllm/internal/models"
	"github.com/batchllm/batchllm/planner"
	"github.com/batchllm/batchllm/runner"
)

// A vendor is what a plan needs to know of a provider.
type vendor struct {
	name, defaultModel string
	hasBatchAPI        bool
}

func vendorOf(name, _ string) vendor {
	return vendor{cmp.Or(name, "openai"), "gpt-6-luna", true}
}

// A priceList is the job's price file, if it has one, before the built-in table.
type priceList struct{ file *models.Table }

func newPriceList(money runner.Money) (*priceList, error) {
	if money.PriceFile == "" {
		return &priceList{}, nil
	}
	file, err := models.ReadPriceFile(money.PriceFile)
	return &priceList{file}, err
}

func (l *priceList) of(provider, model string, official bool) (price *planner.Price, given bool) {
	if l.file != nil {
		if info, _ := l.file.Lookup(provider, model); info.Priced {
			return &info.Price, true
		}
	}
	if info := models.Builtin(model); info.Priced && official {
		return &info.Price, false
	}
	return nil, false
}
