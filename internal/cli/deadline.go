package cli

import (
	"errors"
	"time"
)

var (
	clockLayouts     = []string{"15:04", time.TimeOnly}
	timestampLayouts = []string{
		time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00",
		"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04",
	}
)

func deadlineFromNow(text string) (time.Time, error) { return deadline(text, time.Now()) }

// deadline reads a duration, a clock time, which means its next occurrence, or a timestamp.
// A time with no zone is in now's.
func deadline(text string, now time.Time) (time.Time, error) {
	if wait, err := duration(text); err == nil {
		return now.Add(wait), nil
	}
	for _, layout := range clockLayouts {
		if clock, err := time.Parse(layout, text); err == nil {
			return nextOccurrence(clock, now), nil
		}
	}
	for _, layout := range timestampLayouts {
		if moment, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, errors.New("use a duration (8h), a clock time (07:00) or a timestamp (2030-01-31T07:00:00Z)")
}

// nextOccurrence counts in calendar days, which are not all 24 hours long.
func nextOccurrence(clock, now time.Time) time.Time {
	for day := now.Day(); ; day++ {
		moment := time.Date(now.Year(), now.Month(), day, clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
		if moment.After(now) {
			return moment
		}
	}
}
