package interop

import (
	"encoding/binary"
	"math"
	"slices"
)

// A gguf builds a file in version 3 of llama.cpp's format, with tensors of float32.
type gguf struct {
	settings, tensors     uint64
	metadata, index, data section
}

// The format's codes for the types of a setting.
const (
	typeUint32  = 4
	typeInt32   = 5
	typeFloat32 = 6
	typeString  = 8
	typeArray   = 9
)

func (g *gguf) setting(key string, kind uint32) *section {
	g.settings++
	return g.metadata.text(key).uint32(kind)
}

func (g *gguf) setUint(key string, value uint32) { g.setting(key, typeUint32).uint32(value) }
func (g *gguf) setString(key, value string)      { g.setting(key, typeString).text(value) }

func (g *gguf) setFloat(key string, value float32) {
	g.setting(key, typeFloat32).uint32(math.Float32bits(value))
}

func (g *gguf) setStrings(key string, values []string) {
	list := g.setting(key, typeArray).uint32(typeString).uint64(uint64(len(values)))
	for _, value := range values {
		list.text(value)
	}
}

func (g *gguf) setInts(key string, values []int32) {
	list := g.setting(key, typeArray).uint32(typeInt32).uint64(uint64(len(values)))
	for _, value := range values {
		list.uint32(uint32(value))
	}
}

// addTensor takes the shape with the dimension that varies fastest first.
func (g *gguf) addTensor(name string, values []float32, shape ...int) {
	const float32Tensor = 0
	g.tensors++
	g.index.text(name).uint32(uint32(len(shape)))
	for _, size := range shape {
		g.index.uint64(uint64(size))
	}
	g.index.uint32(float32Tensor).uint64(uint64(len(g.data)))
	for _, value := range values {
		g.data.uint32(math.Float32bits(value))
	}
	g.data = g.data.aligned()
}

func (g *gguf) bytes() []byte {
	const version = 3
	header := section("GGUF")
	header.uint32(version).uint64(g.tensors).uint64(g.settings)
	return append(slices.Concat(header, g.metadata, g.index).aligned(), g.data...)
}

// A section is a run of little-endian values.
type section []byte

func (s *section) uint32(value uint32) *section {
	*s = binary.LittleEndian.AppendUint32(*s, value)
	return s
}

func (s *section) uint64(value uint64) *section {
	*s = binary.LittleEndian.AppendUint64(*s, value)
	return s
}

func (s *section) text(value string) *section {
	s.uint64(uint64(len(value)))
	*s = append(*s, value...)
	return s
}

func (s section) aligned() section {
	const alignment = 32
	return append(s, make([]byte, -len(s)&(alignment-1))...)
}
