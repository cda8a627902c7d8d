package sink

import "github.com/go-json-experiment/json/jsontext"

func appendVector(dst []byte, vector []float32) []byte {
	dst = append(dst, '[')
	for _, value := range vector {
		dst = append(jsontext.AppendFloat(dst, float64(value), 32), ',')
	}
	dst[len(dst)-1] = ']'
	return dst
}
