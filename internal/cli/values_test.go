package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
	_ "time/tzdata"
)

// checkParser holds a parser to the values that it should give, and the texts that it should refuse.
func checkParser[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range bad {
		if got, err := parse(text); err == nil {
			t.Errorf("%q gives %v; want an error", text, got)
		}
	}
}

func TestNumbers(t *testing.T) {
	checkParser(t, amount,
		map[string]float64{"2000000": 2e6, "2M": 2e6, "2m": 2e6, "10k": 1e4, "2,000,000": 2e6, "1,000.5": 1000.5, "1,500k": 1.5e6, "0.5": 0.5, "1e6": 1e6},
		"", "0", "-1", "NaN", "inf", "1e999", "k", "2MM", "1,5", "0,500", "1,00,000", "1234,567", ",100", "1.000,5", "ten")
	checkParser(t, count, map[string]int{"1.1k": 1100, "4.35M": 4_350_000}, "0", "1.5", "1e30")
	checkParser(t, dollars, map[string]float64{"$5": 5, "0.01": 0.01}, "0", "$")
	checkParser(t, share, map[string]float64{"60%": 0.6, "0.6": 0.6, "100%": 1, "1": 1}, "60", "101%", "0%", "%")
}

func TestDurations(t *testing.T) {
	checkParser(t, duration,
		map[string]time.Duration{"500ms": time.Second / 2, "1h30m": 90 * time.Minute, "2d": 48 * time.Hour, "1d12h": 36 * time.Hour},
		"", "30", "0", "0s", "-1s", "d", "1d-1h", "1h2d", "99999999d", "soon")
	checkParser(t, delay, map[string]time.Duration{"0": time.Nanosecond, "1s": time.Second}, "-1s")
}

func TestDeadline(t *testing.T) {
	london, err := time.LoadLocation("Europe/London")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2030, 3, 30, 22, 0, 0, 0, london) // the clocks go forward tonight
	wait := func(text string) (time.Duration, error) {
		moment, err := deadline(text, now)
		return moment.Sub(now), err
	}
	checkParser(t, wait, map[string]time.Duration{
		"8h": 8 * time.Hour, "23:30": 90 * time.Minute, "07:00": 8 * time.Hour, "7:00": 8 * time.Hour, "22:00": 23 * time.Hour,
		"2030-03-30T21:00:00Z": -time.Hour, "2030-03-31T07:00:00Z": 9 * time.Hour, "2030-03-31T07:00+02:00": 7 * time.Hour, "2030-03-31 07:00": 8 * time.Hour,
	}, "7", "25:00", "-1h", "2030-03-31")
}

func TestTextOrFile(t *testing.T) {
	dir, files := t.TempDir(), 0
	file := func(contents string) string {
		files++
		path := filepath.Join(dir, fmt.Sprint(files))
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		return "@" + path
	}
	checkParser(t, textOrFile, map[string]string{
		"a@b": "a@b", "@@you": "@you", file("é\n"): "é\n",
		file("\xef\xbb\xbfé"): "é", file("\xff\xfe\xe9\x00"): "é", file("\xfe\xff\x00\xe9"): "é",
	}, "@"+filepath.Join(dir, "absent"), "@"+dir, file(""), file("caf\xe9"), file("h\x00i\x00"), "caf\xe9")
}

func TestGCPercent(t *testing.T) {
	for _, live := range []uint64{0, 1 << 20, 10 << 20, 60 << 20, 400 << 20} {
		headroom := max(live, runtimeMinHeap) * uint64(gcPercent(live)) / 100
		if headroom < smallHeadroom/2 || headroom > max(smallHeadroom, live/4) {
			t.Errorf("%d MB live gets %d MB of headroom", live>>20, headroom>>20)
		}
	}
}
