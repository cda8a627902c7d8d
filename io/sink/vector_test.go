package sink

import (
	"bytes"
	"flag"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

var everyFloat = flag.Bool("every-float", false, "compare every float32 that appendFloat formats itself, not a sample")

func TestFloatsAreWrittenAsTheLibraryWould(t *testing.T) {
	step := uint32(997)
	if *everyFloat {
		step = 1
	}
	var got, want []byte
	check := func(value float32) {
		got, want = appendFloat(got[:0], value), jsontext.AppendFloat(want[:0], float64(value), 32)
		if !bytes.Equal(got, want) {
			t.Fatalf("%#x is written %s, want %s", math.Float32bits(value), got, want)
		}
	}
	for raw := math.Float32bits(0x1p-20); raw <= math.Float32bits(2); raw += step {
		check(math.Float32frombits(raw | raw>>1<<31))
	}
	for _, value := range []float32{0, 1, 0.1, 0.5, 0.01, 0.001, 1e-4, 1e-5, 2e-6, 1e-6, 0x1p-19, 0x1.8p-12, 1e21, math.MaxFloat32 / 2, math.SmallestNonzeroFloat32} {
		check(value)
		check(math.Nextafter32(value, -1))
		check(-math.Nextafter32(value, math.MaxFloat32))
	}
}

func TestFloatsKeepEveryBit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		value := math.Float32frombits(random.Uint32N(0x7f800000) | random.Uint32()<<31)
		text := string(appendFloat(nil, value))
		if back, err := strconv.ParseFloat(text, 64); err != nil || math.Float32bits(float32(back)) != math.Float32bits(value) {
			t.Fatalf("%#x is written %s, which reads as %v", math.Float32bits(value), text, back)
		}
	}
	if got := string(appendVector(nil, []float32{float32(math.Copysign(0, -1)), 0, -0.1})); got != "[-0.0,0,-0.1]" {
		t.Errorf("zeros are written %s", got)
	}
}

func randomVector(dimensions int) []float32 {
	random := rand.New(rand.NewPCG(3, 4))
	vector := make([]float32, dimensions)
	for i := range vector {
		vector[i] = float32(random.NormFloat64() / 40)
	}
	return vector
}

func BenchmarkFloat(b *testing.B) {
	values := randomVector(1 << 16)
	var text []byte
	b.Run("ours", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			text = appendFloat(text[:0], values[uint16(i)])
		}
	})
	b.Run("strconv", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			text = strconv.AppendFloat(text[:0], float64(values[uint16(i)]), 'f', -1, 32)
		}
	})
}
