package source

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"
)

// A parquetColumn is a cursor over the values of one column in one row group.
type parquetColumn struct {
	path   string
	encode valueEncoder

	pages  parquet.Pages
	page   parquet.Page
	reader parquet.ValueReader
	// values is the unread part of buffer.
	values, buffer []parquet.Value
	err            error

	notFinite, notText int
}

func (c *parquetColumn) start(chunk parquet.ColumnChunk) {
	const valuesAtOnce = 128
	c.release()
	if c.buffer == nil {
		c.buffer = make([]parquet.Value, valuesAtOnce)
	}
	c.pages, c.err = chunk.Pages(), nil
}

func (c *parquetColumn) release() {
	parquet.Release(c.page)
	if c.pages != nil {
		c.pages.Close()
	}
	c.pages, c.page, c.reader, c.values = nil, nil, nil, nil
}

// hasValue makes values[0] the next value. If there is none, err says why.
func (c *parquetColumn) hasValue() bool {
	for len(c.values) == 0 && c.err == nil {
		if c.reader == nil {
			parquet.Release(c.page)
			if c.page, c.err = c.pages.ReadPage(); c.err != nil {
				break
			}
			c.reader = c.page.Values()
		}
		n, err := c.reader.ReadValues(c.buffer)
		c.values = c.buffer[:n]
		if errors.Is(err, io.EOF) {
			c.reader = nil
		} else {
			c.err = err
		}
	}
	return len(c.values) > 0
}

func (c *parquetColumn) shortage() error {
	return damagedParquet(fmt.Errorf("column %q: %w", c.path, c.err))
}

// A rowBuilder writes one row as JSON, by the definition and repetition levels of its values.
type rowBuilder struct {
	out jsontext.Value
	// problem is a value that JSON cannot hold. The row is still read to its end.
	problem error
}

func (b *rowBuilder) build(root *node) error {
	b.out, b.problem = b.out[:0], nil
	return b.content(root)
}

// field writes a node whose parent is there.
func (b *rowBuilder) field(n *node) error {
	lead := n.columns[0]
	if !lead.hasValue() {
		return lead.shortage()
	}
	present := lead.values[0].DefinitionLevel() >= n.definition
	switch {
	case n.repeated:
		return b.collection(n, present)
	case present:
		return b.content(n)
	}
	b.out = append(b.out, "null"...)
	return skipAbsent(n)
}

// skipAbsent steps over the one value that marks a null or an empty list in each column below it.
func skipAbsent(n *node) error {
	for _, column := range n.columns {
		if !column.hasValue() {
			return column.shortage()
		}
		column.values = column.values[1:]
	}
	return nil
}

func (b *rowBuilder) collection(n *node, present bool) error {
	brackets := "[]"
	if n.shape == shapeEntry {
		brackets = "{}"
	}
	if !present {
		b.out = append(b.out, brackets...)
		return skipAbsent(n)
	}
	lead := n.columns[0]
	for before := brackets[0]; ; before = ',' {
		b.out = append(b.out, before)
		if err := b.content(n); err != nil {
			return err
		}
		if len(b.out) > MaxRowBytes {
			return errRowTooLarge
		}
		if !lead.hasValue() || lead.values[0].RepetitionLevel() < n.repetition {
			break
		}
	}
	if len(lead.values) == 0 && !errors.Is(lead.err, io.EOF) {
		return lead.shortage()
	}
	b.out = append(b.out, brackets[1])
	return nil
}

// content writes one occurrence of a node that is there.
func (b *rowBuilder) content(n *node) error {
	switch n.shape {
	case shapeValue:
		return b.value(n.columns[0])
	case shapeWrapper:
		return b.field(n.children[0])
	case shapeEntry:
		return b.entry(n.children[0], n.children[1])
	}
	before := byte('{')
	for _, child := range n.children {
		b.out, before = append(append(b.out, before), child.key...), ','
		if err := b.field(child); err != nil {
			return err
		}
	}
	b.out = append(b.out, '}')
	return nil
}

// entry writes a map's key as a name, in quotes if it is not a string.
func (b *rowBuilder) entry(key, value *node) error {
	start := len(b.out)
	if err := b.field(key); err != nil {
		return err
	}
	if b.out[start] != '"' {
		b.out, _ = jsontext.AppendQuote(b.out[:start], string(b.out[start:])) // It is valid UTF-8 already.
	}
	b.out = append(b.out, ':')
	return b.field(value)
}

func (b *rowBuilder) value(column *parquetColumn) error {
	value := column.values[0]
	column.values = column.values[1:]
	if value.Kind() == parquet.ByteArray && len(b.out)+len(value.ByteArray()) > MaxRowBytes {
		return errRowTooLarge
	}
	out, err := column.encode(b.out, value)
	if err != nil {
		out, b.problem = append(b.out, "null"...), fmt.Errorf("column %q: %w", column.path, err)
	}
	b.out = out
	return nil
}
