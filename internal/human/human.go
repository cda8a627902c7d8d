// Package human words numbers, times and foreign text for people to read.
package human

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Count rounds to a whole number and groups the thousands: 12,345.
func Count[N int | int64 | float64](n N) string {
	return group(strconv.FormatFloat(float64(n), 'f', 0, 64))
}

func group(number string) string {
	end := strings.IndexByte(number+".", '.')
	for at := end - 3; at > 0 && number[at-1] != '-'; at -= 3 {
		number = number[:at] + "," + number[at:]
	}
	return number
}

// Compact keeps three significant digits: 2M, 10k, 1.25k, 0.5.
func Compact[N int | int64 | float64](n N) string {
	value := significant(float64(n), 3)
	suffix := ""
	for _, next := range []string{"k", "M", "B"} {
		if math.Abs(value) < 1000 {
			break
		}
		value, suffix = significant(value/1000, 3), next
	}
	return strconv.FormatFloat(value, 'f', -1, 64) + suffix
}

func significant(value float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return rounded
}

// Plural counts things whose plural ends in s: "1 row", "1,200 rows".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

const century = 100 * 365 * 24 * time.Hour

// Duration gives the two largest units: 250ms, 4.2s, 3m 20s, 1h 5m, 2d 3h.
func Duration(d time.Duration) string {
	switch {
	case d >= century:
		return "over a century"
	case d == 0:
		return "0s"
	case d.Round(time.Millisecond) < time.Second:
		return fmt.Sprintf("%dms", d.Round(time.Millisecond).Milliseconds())
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	case d.Round(time.Second) < time.Minute:
		return d.Round(time.Second).String()
	case d.Round(time.Second) < time.Hour:
		return twoUnits(d.Round(time.Second), time.Minute, "m", time.Second, "s")
	case d.Round(time.Minute) < 48*time.Hour:
		return twoUnits(d.Round(time.Minute), time.Hour, "h", time.Minute, "m")
	default:
		return twoUnits(d.Round(time.Hour), 24*time.Hour, "d", time.Hour, "h")
	}
}

func twoUnits(d, large time.Duration, largeName string, small time.Duration, smallName string) string {
	text := Count(int64(d/large)) + largeName
	if rest := d % large / small; rest > 0 {
		text += fmt.Sprintf(" %d%s", rest, smallName)
	}
	return text
}

// Seconds is Duration for a number of seconds, however large.
func Seconds(seconds float64) string {
	return Duration(time.Duration(min(seconds, century.Seconds()) * float64(time.Second)))
}

// Dollars shows cents, or two significant digits of a smaller sum, so that no cost reads as nothing.
func Dollars(amount float64) string {
	if amount == 0 || math.Abs(amount) >= 0.0995 {
		return "$" + group(strconv.FormatFloat(amount, 'f', 2, 64))
	}
	return "$" + strconv.FormatFloat(significant(amount, 2), 'f', -1, 64)
}

// Percent words a share of 1, with two significant digits where it is under 10%.
func Percent(share float64) string {
	if percent := share * 100; math.Abs(percent) < 10 {
		return strconv.FormatFloat(significant(percent, 2), 'f', -1, 64) + "%"
	}
	return Count(share*100) + "%"
}

// Clean escapes line breaks and whatever else could steer a terminal or reorder what it shows.
func Clean(text string) string {
	var clean strings.Builder
	for _, r := range text {
		if steers(r) {
			clean.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			clean.WriteRune(r)
		}
	}
	return clean.String()
}

// EscapeLines is Clean for whole lines, whose ends and tabs stay. Its escapes are JSON's, so JSON keeps its value.
func EscapeLines(lines []byte) []byte {
	escaped := make([]byte, 0, len(lines))
	text := string(lines)
	for at, r := range text {
		if steers(r) && r != '\n' && r != '\t' && !strings.HasPrefix(text[at:], "\r\n") {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

func steers(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clip cuts a text to at most so many characters, the last of which is then an ellipsis.
func Clip(text string, most int) string {
	count, cut := 0, 0
	for at := range text {
		if count++; count > most {
			return text[:cut] + "…"
		}
		cut = at
	}
	return text
}
