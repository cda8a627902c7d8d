package provider

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNoVector  = errors.New("a vector is missing or empty")
	errNotFinite = errors.New("a vector holds something that is not a finite number")
	errNotBase64 = errors.New("a vector is not float32 in base64")
)

// A vectorDecoder turns valid JSON into vectors, keeping every bit of each float32.
type vectorDecoder struct{ scratch []byte }

func (d *vectorDecoder) decode(value jsontext.Value) ([]float32, error) {
	kind := value.Kind()
	if kind != '"' && kind != '[' || len(value) <= len(`""`) {
		return nil, errNoVector
	}
	inner := value[1 : len(value)-1]
	if kind == '[' {
		return parseFloats(inner)
	}
	if bytes.IndexByte(inner, '\\') >= 0 { // some encoders escape / or +
		inner = []byte(unquote(value))
	}
	var err error
	if d.scratch, err = base64.StdEncoding.AppendDecode(d.scratch[:0], inner); err != nil || len(d.scratch)%4 != 0 || len(d.scratch) == 0 {
		return nil, errNotBase64
	}
	const exponent = 0x7f800000 // all set for an infinity or a NaN
	vector, raw := make([]float32, len(d.scratch)/4), d.scratch
	for i := range vector {
		bits := binary.LittleEndian.Uint32(raw)
		if bits&exponent == exponent {
			return nil, errNotFinite
		}
		vector[i], raw = math.Float32frombits(bits), raw[4:]
	}
	return vector, nil
}

func parseFloats(list []byte) ([]float32, error) {
	vector := make([]float32, 0, bytes.Count(list, []byte{','})+1)
	for text := range bytes.SplitSeq(list, []byte{','}) {
		component, err := strconv.ParseFloat(string(bytes.TrimSpace(text)), 32)
		if err != nil {
			return nil, errNotFinite
		}
		vector = append(vector, float32(component))
	}
	return vector, nil
}
