package main

import (
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// A case fails unless every row ends ok, both through the command and through the library.
func TestEveryCaseRuns(t *testing.T) {
	var table strings.Builder
	if err := run(t.Context(), options{scale: tiny}, &table); err != nil {
		t.Fatalf("%v\n%s", err, &table)
	}
	for _, c := range cases {
		if !strings.Contains(table.String(), "\n| "+c.name+" | ") {
			t.Errorf("%s is not in the table:\n%s", c.name, &table)
		}
	}
}

func TestUnits(t *testing.T) {
	for _, tt := range [][2]string{
		{seconds(0), "–"}, {seconds(2.5e-6), "2.5 µs"}, {seconds(0.0314), "31 ms"}, {seconds(0.9999), "1.0 s"},
		{seconds(1234), "1234 s"}, {size(1_040_000_000), "1.0 GB"},
	} {
		if tt[0] != tt[1] {
			t.Errorf("got %q, want %q", tt[0], tt[1])
		}
	}
}
