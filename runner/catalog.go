package runner

import (
	"cmp"

	"github.com/batchllm/batchllm/internal/models"
	"github.com/batchllm/batchllm/planner"
)

// A catalog knows each model's price and size, from the job, its price file and the built-in table.
type catalog struct {
	given *planner.Price
	file  *models.Table
}

// modelFacts are what is known of one model at one endpoint.
type modelFacts struct {
	price                           *planner.Price
	priceGiven                      bool
	maxInputTokens, maxOutputTokens int
}

func newCatalog(money Money) (c catalog, err error) {
	c.given = money.Price
	if money.PriceFile != "" {
		c.file, err = models.ReadPriceFile(money.PriceFile)
	}
	return c, err
}

func (c catalog) lookup(at *endpoint, model string) modelFacts {
	builtin, listed := models.Builtin(model), models.Info{}
	if c.file != nil {
		listed, _ = c.file.Lookup(at.client.Spec().Name, model)
	}
	facts := modelFacts{
		maxInputTokens:  cmp.Or(listed.MaxInputTokens, builtin.MaxInputTokens),
		maxOutputTokens: cmp.Or(listed.MaxOutputTokens, builtin.MaxOutputTokens),
	}
	switch {
	case c.given != nil:
		facts.price, facts.priceGiven = c.given, true
	case listed.Priced:
		facts.price, facts.priceGiven = new(listed.Price), true
	case builtin.Priced && at.client.Official() && !at.client.Spec().SelfHosted:
		facts.price = new(builtin.Price)
	}
	return facts
}
