package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/batchllm/batchllm/io/record"
)

func name(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the value is empty")
	}
	return text, nil
}

// names reads a list with commas between.
func names(text string) ([]string, error) {
	list := strings.Split(text, ",")
	for i := range list {
		if list[i] = strings.TrimSpace(list[i]); list[i] == "" {
			return nil, errors.New("a name in the list is empty")
		}
	}
	return list, nil
}

func oneOf[S ~string](choices ...S) func(string) (S, error) {
	return func(text string) (S, error) {
		if choice := S(strings.ToLower(text)); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", fmt.Errorf("use %s", listed(choices, "or"))
	}
}

var requestSettings = []record.Setting{
	record.SettingEndpoint, record.SettingModel, record.SettingSystem, record.SettingTemplate, record.SettingMaxTokens,
	record.SettingTemperature, record.SettingParams, record.SettingSchema, record.SettingDimensions,
}

func settingNames(text string) ([]record.Setting, error) {
	list, err := names(text)
	if err != nil {
		return nil, err
	}
	settings := make([]record.Setting, len(list))
	for i, word := range list {
		if settings[i], err = oneOf(requestSettings...)(word); err != nil {
			return nil, err
		}
	}
	return settings, nil
}

func onOff(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("this flag takes no value")
	}
	return on, nil
}

var exponents = map[string]string{"k": "e3", "m": "e6", "b": "e9"}

// number reads 2000000, 2M, 10k or 2,000,000. It is never negative.
func number(text string) (float64, error) {
	digits, grouped := ungroup(strings.ToLower(strings.TrimSpace(text)))
	for suffix, exponent := range exponents {
		if bare, ok := strings.CutSuffix(digits, suffix); ok {
			digits = bare + exponent
			break
		}
	}
	value, err := strconv.ParseFloat(digits, 64)
	switch {
	case !grouped:
		return 0, errors.New("commas go between thousands, as in 2,000,000; a fraction takes a point")
	case err != nil || math.IsNaN(value) || math.IsInf(value, 0):
		return 0, errors.New("not a number such as 500, 10k, 2M or 2,000,000")
	case value < 0:
		return 0, errors.New("must not be negative")
	}
	return value, nil
}

// ungroup drops the commas of a number, and says whether they all stood between thousands.
// 1,5 may mean one and a half, so it must not be read as 15.
func ungroup(text string) (string, bool) {
	whole, fraction, _ := strings.Cut(strings.TrimRight(text, "kmb"), ".")
	parts := strings.Split(whole, ",")
	misplaced := strings.Contains(fraction, ",") ||
		len(parts) > 1 && (strings.TrimLeft(parts[0], "0") == "" || len(parts[0]) > 3) ||
		slices.ContainsFunc(parts[1:], func(part string) bool { return len(part) != 3 })
	return strings.ReplaceAll(text, ",", ""), !misplaced
}

var errZero = errors.New("must be more than 0")

// amount is a number above zero. To a Job, zero would mean no limit at all.
func amount(text string) (float64, error) {
	value, err := number(text)
	if err == nil && value == 0 {
		err = errZero
	}
	return value, err
}

func dollars(text string) (float64, error) { return amount(strings.TrimPrefix(text, "$")) }

func countOrZero(text string) (int, error) {
	const largest = min(1<<53, math.MaxInt)
	value, err := number(text)
	switch {
	case err != nil:
		return 0, err
	case value != math.Trunc(value):
		return 0, errors.New("must be a whole number")
	case value > largest:
		return 0, errors.New("too large")
	}
	return int(value), nil
}

func count(text string) (int, error) {
	value, err := countOrZero(text)
	if err == nil && value == 0 {
		err = errZero
	}
	return value, err
}

// fraction reads 60% or 0.6.
func fraction(text string) (float64, error) {
	digits, isPercent := strings.CutSuffix(text, "%")
	value, err := number(digits)
	if isPercent {
		value /= 100
	}
	if err != nil || value > 1 {
		return 0, errors.New("not a percentage up to 100%, such as 60%")
	}
	return value, nil
}

func share(text string) (float64, error) {
	value, err := fraction(text)
	if err == nil && value == 0 {
		err = errZero
	}
	return value, err
}

// span reads a duration as Go does, and days too: 90s, 1h30m, 2d, 1d12h.
func span(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	const century = 100 * 365 * day
	var days time.Duration
	if digits, rest, ok := strings.Cut(text, "d"); ok {
		howMany, err := number(digits)
		if err != nil || howMany > float64(century/day) {
			return 0, errNotDuration
		}
		if days, text = time.Duration(howMany*float64(day)), rest; rest == "" {
			return days, nil
		}
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 || value > century {
		return 0, errNotDuration
	}
	return days + value, nil
}

var errNotDuration = errors.New("not a duration with a unit, such as 500ms, 30s, 10m or 1h30m")

func duration(text string) (time.Duration, error) {
	value, err := span(text)
	if err == nil && value == 0 {
		err = errZero
	}
	return value, err
}

// delay is a duration that may be 0, which becomes the least there is: to a Policy, zero means its default.
func delay(text string) (time.Duration, error) {
	value, err := span(text)
	return max(value, time.Nanosecond), err
}
