package source

import (
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	pqformat "github.com/parquet-go/parquet-go/format"
)

// A shape is the JSON that a node of the schema becomes.
type shape int

const (
	shapeValue   shape = iota
	shapeObject        // Its children by name.
	shapeWrapper       // Its only child: the groups that Parquet puts around lists and maps.
	shapeEntry         // A map's key and value, as a member of an object.
)

// A node is one field of a Parquet schema.
type node struct {
	name string
	// key is the quoted name and a colon.
	key      []byte
	shape    shape
	repeated bool
	// definition and repetition are the node's levels, as Parquet counts them.
	definition, repetition int
	children               []*node
	// columns are all those under the node. The first tells whether the node is there.
	columns []*parquetColumn
}

type parquetSchema struct {
	root    *node
	columns []*parquetColumn
	hasMaps bool
	// elements are the fields not loaded yet, depth first. The library's own tree leaves out some of their types.
	elements []pqformat.SchemaElement
}

func (s *parquetSchema) load(file *parquet.File) (err error) {
	s.elements = file.Metadata().Schema
	if file.Root().Leaf() || len(file.Root().Columns()) == 0 {
		return errors.New("the Parquet file has no columns; export it again")
	}
	if s.root, err = s.loadNode(file.Root()); err != nil {
		return err
	}
	s.root.shape, s.root.repeated = shapeObject, false
	return nil
}

func (s *parquetSchema) loadNode(field *parquet.Column) (*node, error) {
	element := &s.elements[0]
	s.elements = s.elements[1:]
	key, err := appendText(nil, []byte(field.Name()))
	if err != nil {
		return nil, damagedParquet(fmt.Errorf("the name %q is not text", field.Name()))
	}
	n := &node{
		name: field.Name(), key: append(key, ':'), repeated: field.Repeated(),
		definition: field.MaxDefinitionLevel(), repetition: field.MaxRepetitionLevel(),
	}
	path, first := strings.Join(field.Path(), "."), len(s.columns)
	if field.Leaf() {
		column := &parquetColumn{path: path}
		column.encode = column.encoderFor(field.Type(), element)
		s.columns = append(s.columns, column)
	} else if err := s.loadChildren(n, field); err != nil {
		return nil, err
	}
	_, isVariant := element.LogicalType.Value.(*pqformat.VariantType)
	if n.columns = s.columns[first:]; len(n.columns) == 0 || isVariant {
		return nil, fmt.Errorf("column %q is a VARIANT or an empty struct, which cannot be read; cast it to JSON or drop it", path)
	}
	s.unwrapCollection(n, element)
	return n, nil
}

func (s *parquetSchema) loadChildren(n *node, field *parquet.Column) error {
	n.shape = shapeObject
	seen := map[string]bool{}
	for _, childField := range field.Columns() {
		child, err := s.loadNode(childField)
		if err != nil {
			return err
		}
		if seen[child.name] {
			return fmt.Errorf("two columns are named %q; rename one", child.name)
		}
		seen[child.name] = true
		n.children = append(n.children, child)
	}
	return nil
}

// unwrapCollection hides the groups that make up a list or a map, by the rules of Parquet's LogicalTypes.md.
func (s *parquetSchema) unwrapCollection(n *node, element *pqformat.SchemaElement) {
	if len(n.children) != 1 || !n.children[0].repeated {
		return
	}
	inner := n.children[0]
	_, isList := element.LogicalType.Value.(*pqformat.ListType)
	_, isMap := element.LogicalType.Value.(*pqformat.MapType)
	if converted, ok := element.ConvertedType.Get(); ok {
		isList = isList || converted == deprecated.List
		isMap = isMap || converted == deprecated.Map || converted == deprecated.MapKeyValue
	}
	switch {
	case isMap && len(inner.children) == 2:
		n.shape, inner.shape, s.hasMaps = shapeWrapper, shapeEntry, true
	case isList, isMap:
		n.shape = shapeWrapper
		// Older writers leave out the middle level: their repeated group is the element itself.
		if len(inner.children) == 1 && !inner.children[0].repeated && inner.name != "array" && inner.name != n.name+"_tuple" {
			inner.shape = shapeWrapper
		}
	}
}

func (s *parquetSchema) release() error {
	for _, column := range s.columns {
		column.release()
	}
	return nil
}
