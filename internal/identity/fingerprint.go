package identity

import (
	"slices"

	"github.com/batchllm/batchllm/io/record"
)

// Facets lists the settings that a Fingerprint tells apart. Its order is part of the stored format.
var Facets = [...]record.Setting{
	record.SettingModel, record.SettingSystem, record.SettingTemplate, record.SettingMaxTokens,
	record.SettingTemperature, record.SettingParams, record.SettingSchema, record.SettingDimensions,
}

// A Fingerprint is a request taken apart, so that two requests can be
// compared with some of their settings overlooked.
type Fingerprint struct {
	// Text is a hash of the kind and the row's own text, with no setting in it.
	Text record.Key
	// Settings holds a short hash of each of the Facets, or 0 where it is not set.
	Settings [len(Facets)]uint32
}

// Overlooking returns a key that the Nth copies of two requests share
// when they differ only in the given settings.
func (f Fingerprint) Overlooking(settings []record.Setting, n int) record.Key {
	e := newEncoder(domainOverlook)
	e.bytes(f.Text[:])
	for i, facet := range Facets {
		if !slices.Contains(settings, facet) {
			e.number(i)
			e.number(int(f.Settings[i]))
		}
	}
	return Copy(e.sum().key(), n)
}
