package source

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	pqformat "github.com/parquet-go/parquet-go/format"
)

// A valueEncoder appends one Parquet value as JSON.
type valueEncoder func(dst []byte, value parquet.Value) ([]byte, error)

// encoderFor goes by what a column's values mean, and else by how they are stored.
func (c *parquetColumn) encoderFor(stored parquet.Type, element *pqformat.SchemaElement) valueEncoder {
	meaning := element.LogicalType.Value
	if logical := stored.LogicalType(); meaning == nil && logical != nil {
		meaning = logical.Value // The library's reading of an older annotation.
	}
	if converted, ok := element.ConvertedType.Get(); ok && converted == deprecated.Interval {
		return appendInterval
	}
	switch meaning := meaning.(type) {
	case *pqformat.StringType, *pqformat.EnumType:
		return appendString
	case *pqformat.JsonType:
		return appendEmbeddedJSON
	case *pqformat.UUIDType:
		return appendUUID
	case *pqformat.DecimalType:
		return decimalEncoder(int(meaning.Scale))
	case *pqformat.DateType:
		return timeEncoder(24*time.Hour, time.DateOnly, false)
	case *pqformat.TimeType:
		return timeEncoder(meaning.Unit.Value.Duration(), clockLayout, false)
	case *pqformat.TimestampType:
		return timeEncoder(meaning.Unit.Value.Duration(), timestampLayout, meaning.IsAdjustedToUTC)
	case *pqformat.Float16Type:
		return c.appendHalfFloat
	case *pqformat.IntType:
		if !meaning.IsSigned {
			return appendUnsigned
		}
	}
	return c.appendPlain
}

func (c *parquetColumn) appendPlain(dst []byte, value parquet.Value) ([]byte, error) {
	switch value.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(dst, value.Boolean()), nil
	case parquet.Int32, parquet.Int64:
		return strconv.AppendInt(dst, signed(value), 10), nil
	case parquet.Int96:
		return appendTime(dst, int96Time(value.Int96()), timestampLayout), nil
	case parquet.Float:
		return c.appendFloat(dst, float64(value.Float()), 32), nil
	case parquet.Double:
		return c.appendFloat(dst, value.Double(), 64), nil
	}
	// Older writers do not mark their strings as such.
	if text, err := appendText(dst, value.ByteArray()); err == nil {
		return text, nil
	}
	c.notText++
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), value.ByteArray()), '"'), nil
}

func signed(value parquet.Value) int64 {
	if value.Kind() == parquet.Int32 {
		return int64(value.Int32())
	}
	return value.Int64()
}

func appendUnsigned(dst []byte, value parquet.Value) ([]byte, error) {
	if value.Kind() == parquet.Int32 {
		return strconv.AppendUint(dst, uint64(value.Uint32()), 10), nil
	}
	return strconv.AppendUint(dst, value.Uint64(), 10), nil
}

func (c *parquetColumn) appendFloat(dst []byte, number float64, bits int) []byte {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		c.notFinite++
		return append(dst, "null"...)
	}
	return jsontext.AppendFloat(dst, number, bits)
}

// appendHalfFloat reads IEEE 754 binary16: a sign, five bits of exponent and ten of fraction.
func (c *parquetColumn) appendHalfFloat(dst []byte, value parquet.Value) ([]byte, error) {
	bits := binary.LittleEndian.Uint16(value.ByteArray())
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	number := math.Ldexp(1024+fraction, exponent-25)
	switch exponent {
	case 0:
		number = math.Ldexp(fraction, -24)
	case 0x1f:
		number = math.NaN()
	}
	if bits>>15 == 1 {
		number = -number
	}
	return c.appendFloat(dst, number, 64), nil
}

func appendString(dst []byte, value parquet.Value) ([]byte, error) {
	dst, err := jsontext.AppendQuote(dst, value.ByteArray())
	if err != nil {
		return dst, errors.New("the text is not valid UTF-8; export it again as UTF-8")
	}
	return dst, nil
}

// appendEmbeddedJSON keeps as a string what is marked as JSON but cannot be part of a row.
func appendEmbeddedJSON(dst []byte, value parquet.Value) ([]byte, error) {
	if text := value.ByteArray(); !isTooDeep(text) {
		if out, err := jsontext.AppendFormat(dst, text, jsontext.PreserveRawStrings(true)); err == nil {
			return out, nil
		}
	}
	return appendString(dst, value)
}

func appendUUID(dst []byte, value parquet.Value) ([]byte, error) {
	id := value.ByteArray()
	return fmt.Appendf(dst, `"%x-%x-%x-%x-%x"`, id[:4], id[4:6], id[6:8], id[8:10], id[10:]), nil
}

// appendInterval writes an ISO 8601 duration.
func appendInterval(dst []byte, value parquet.Value) ([]byte, error) {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(value.ByteArray()[4*i:]) }
	months, days, milliseconds := part(0), part(1), part(2)
	return fmt.Appendf(dst, `"P%dM%dDT%d.%03dS"`, months, days, milliseconds/1000, milliseconds%1000), nil
}

// decimalEncoder writes a number with every digit it has, never by way of a float.
func decimalEncoder(scale int) valueEncoder {
	const maxDigits = 1000
	return func(dst []byte, value parquet.Value) ([]byte, error) {
		var unscaled big.Int
		if kind := value.Kind(); kind == parquet.Int32 || kind == parquet.Int64 {
			unscaled.SetInt64(signed(value))
		} else if raw := value.ByteArray(); len(raw) > 0 {
			if unscaled.SetBytes(raw); raw[0] >= 0x80 { // Two's complement.
				unscaled.Sub(&unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
			}
		}
		if scale < 0 || scale > maxDigits || unscaled.BitLen() > 4*maxDigits {
			return dst, errors.New("the decimal is out of range; cast the column to text")
		}
		if unscaled.Sign() < 0 {
			dst = append(dst, '-')
		}
		digits := unscaled.Abs(&unscaled).String()
		if scale == 0 {
			return append(dst, digits...), nil
		}
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		point := len(digits) - scale
		return append(dst, digits[:point]+"."+digits[point:]...), nil
	}
}

const (
	clockLayout     = "15:04:05.999999999"
	timestampLayout = time.DateOnly + "T" + clockLayout
)

// timeEncoder writes a count of units since 1970. Only an instant, as against a local time, ends in Z.
func timeEncoder(unit time.Duration, layout string, instant bool) valueEncoder {
	if instant {
		layout += "Z07:00"
	}
	return func(dst []byte, value parquet.Value) ([]byte, error) {
		count := signed(value)
		if unit >= time.Second {
			return appendTime(dst, time.Unix(count*int64(unit/time.Second), 0), layout), nil
		}
		perSecond := int64(time.Second / unit)
		return appendTime(dst, time.Unix(count/perSecond, count%perSecond*int64(unit)), layout), nil
	}
}

// int96Time reads the timestamp of Spark and Hive: nanoseconds of the day, then a Julian day.
func int96Time(stamp deprecated.Int96) time.Time {
	const julianDayOf1970, secondsPerDay = 2440588, 24 * 60 * 60
	return time.Unix((int64(stamp[2])-julianDayOf1970)*secondsPerDay, int64(stamp[1])<<32|int64(stamp[0]))
}

func appendTime(dst []byte, moment time.Time, layout string) []byte {
	return append(moment.UTC().AppendFormat(append(dst, '"'), layout), '"')
}
