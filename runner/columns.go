package runner

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A columnSet gathers the fields of all rows, in the order in which they are first met,
// for a CSV's header and to check the fields to keep. A nil set gathers nothing.
type columnSet struct {
	names   []string
	seen    map[string]bool
	decoder jsontext.Decoder
}

func (c *columnSet) include(name string) {
	if !c.seen[name] {
		c.seen[name] = true
		c.names = append(c.names, name)
	}
}

// lacks returns those of the names that no row has, in any case.
func (c *columnSet) lacks(names []string) []string {
	if c == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(c.names, func(column string) bool { return strings.EqualFold(column, name) })
	})
}

func (c *columnSet) add(row *examined) {
	if c == nil || row.source.Problem != nil {
		return
	}
	shown := row.Shown
	if shown == nil {
		shown = row.source.JSON
	}
	if shown.Kind() != '{' {
		c.include("prompt")
		return
	}
	// The source has validated the row, so no read can fail.
	c.decoder.Reset(bytes.NewBuffer(shown), jsontext.AllowDuplicateNames(true))
	for _, _ = c.decoder.ReadToken(); c.decoder.PeekKind() == '"'; _ = c.decoder.SkipValue() {
		name, _ := c.decoder.ReadToken()
		c.include(name.String())
	}
}
