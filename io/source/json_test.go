package source

import (
	"slices"
	"strings"
	"testing"
)

func TestJSONLayoutsGiveTheSameRows(t *testing.T) {
	const a, b = `{"id":12345678901234567890.10,"p":"\u00e9}\"\\"}`, `{"m":[{"r":1},"x"]}`
	const indentedA = "{\n  \"id\": 12345678901234567890.10,\n  \"p\": \"\\u00e9}\\\"\\\\\"\n}"
	const indentedB = "{\n  \"m\": [\n    {\"r\": 1},\n    \"x\"\n  ]\n}"
	for layout, text := range map[string]string{
		"clean":               a + "\n" + b + "\n",
		"no last newline":     a + "\n" + b,
		"BOM and CRLF":        "\ufeff" + a + "\r\n" + b + "\r\n",
		"CR":                  a + "\r" + b + "\r",
		"blank and padded":    "\n \t\n  " + a + " \n\n" + b + "\n\n\x1a",
		"joined with BOMs":    "\ufeff" + a + "\n\ufeff" + b,
		"array":               "[" + a + "," + b + "]",
		"array by lines":      "[\n" + a + ",\n" + b + "\n]\n",
		"array, commas first": "[\n" + a + "\n," + b + "\n]\n",
		"array, last comma":   "[" + a + ",\n" + b + ",]",
		"indented array":      "\n[\n" + indentedA + ",\n" + indentedB + "\n]\n\n",
		"indented":            indentedA + "\n" + indentedB + "\n",
		"indented, CRLF":      strings.ReplaceAll(indentedA+"\n\n"+indentedB, "\n", "\r\n"),
		"indented, touching":  indentedA + indentedB,
		"mixed":               a + "\n" + indentedB,
	} {
		t.Run(layout, func(t *testing.T) {
			readString(t, "x.jsonl", text).expect(t, a, b)
			readString(t, "x.json", text).expect(t, a, b)
		})
	}
}

func TestBrokenLineIsNamedAndSteppedOver(t *testing.T) {
	const good = `{"prompt": "fine"}`
	for line, cause := range map[string]string{
		`{"a": NaN}`:       "bare NaN",
		`{"a": -Infinity}`: "bare NaN or Infinity",
		`{'a': 'b'}`:       "single quotes",
		`{"a": None}`:      "Python's None",
		`{“a”: 1}`:         "curly quotes",
		`{"a": 1,}`:        "remove the comma",
		`{"a": 1},`:        "no comma after it",
		`{"a":1}{"a":2}`:   "a line of its own",
		`{"a":1,"a":2}`:    `"a" appears twice`,
		`{"a":"C:\Users"}`: "backslash",
		"{\"a\":\"\t\"}":   "raw tab",
		"{\"a\":\"\xe9\"}": "--encoding",
		"{\"a\":\"\x00\"}": "NUL",
		`{"é": 01}`:        "at character 8",
		`{"a": "cut`:       "ends too soon",
		`{"a":`:            "ends too soon",
		`{"a": [`:          "ends too soon",
		`{"a": 1,`:         "ends too soon",
		`{`:                "ends too soon",
		`[1, 2`:            "ends too soon",
		`}`:                "invalid JSON",
		`What is 2+2?`:     "--format text",
		`// note`:          "no comments",
		"```json":          "code fence",
		strings.Repeat(`{"a":`, maxDepth+1) + "1" + strings.Repeat("}", maxDepth+1): "nested more than 2,000",
		`{"a":` + strings.Repeat("[", 1<<20):                                        "nested more than 2,000",
	} {
		t.Run(line[:min(len(line), 20)], func(t *testing.T) {
			readString(t, "x.jsonl", line+"\n"+good+"\n"+good).expect(t, "x.jsonl:1! …"+cause, good, good)
			readString(t, "x.jsonl", good+"\r\n\r\n"+line+"\r\n"+good).expect(t, good, "x.jsonl:3! …"+cause, good)
			readString(t, "x.jsonl", good+"\n"+line).expect(t, good, "x.jsonl:2! …"+cause)
		})
	}
}

func TestJSONFaults(t *testing.T) {
	tests := []struct {
		name, text string
		want       []string
	}{
		{"empty array", " [ ] ", nil},
		{"array of strings", `["a", "b",1]`, []string{`"a"`, `"b"`, `1`}},
		{"lines that are arrays", "[1]\n[2]\n", []string{"[1]", "[2]"}},
		{"bad element", "[\n{\"a\":\n NaN},\n\"b\"]", []string{"x.json:2! …not JSON, on line 3", `"b"`}},
		{"array cut in a row", `["a",{"b":`, []string{`"a"`, "stop! x.json:1: …cut short"}},
		{"array cut between rows", "[\"a\",\n", []string{`"a"`, "stop! x.json:1: …cut short"}},
		{"missing comma", "[\"a\"\n\"b\"]", []string{`"a"`, "stop! x.json:2: …comma"}},
		{"missing brace", "[{\"a\":1,\n{\"a\":2}]", []string{"x.json:1! …on line 2", "stop! x.json:2: …closing ]"}},
		{"missing quote", "[{\"a\":\"1},\n{\"a\":2}]", []string{"stop! x.json:1: …close the string"}},
		{"text after the array", "[\n\"a\"]\n[\"b\"]", []string{`"a"`, "stop! x.json:3: …more text follows"}},
		{"deep element", "[" + strings.Repeat("[", 1<<20), []string{"stop! x.json:1: …nested"}},
		{
			"pieces of a broken indented object are no rows",
			"{\n  \"a\": NaN,\n  \"b\": [\n    \"piece\"\n  ]\n}\n{\n  \"a\": 1\n}\n",
			[]string{"x.json:1! …not JSON, on line 2", `{"a":1}`},
		},
		{
			"indented object with no closing brace",
			"{\n  \"a\": [\n    \"piece\"\n  ]\n{\n  \"a\": 1\n}\n",
			[]string{"x.json:1! …ends too soon", `{"a":1}`},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) { readString(t, "x.json", tt.text).expect(t, tt.want...) })
	}
}

func TestPlacesCountEveryLine(t *testing.T) {
	for text, want := range map[string][]string{
		"\n{\r\n\"a\":1\r\n}\r\n\r\n\"b\"": {"x.json:2", "x.json:6"},
		"[\r{\r\"a\":1\r},\r\r\"b\"]":      {"x.json:2", "x.json:6"},
	} {
		if got := readString(t, "x.json", text).places; !slices.Equal(got, want) {
			t.Errorf("places in %q = %v, want %v", text, got, want)
		}
	}
}

func TestLoneSurrogates(t *testing.T) {
	got := readString(t, "x.jsonl", `"\ud83d\ude00"`+"\n"+`"\uD83D \\ud83d \ud83d\ud83d\ude00 \ude00"`+"\n{\n\"a\":\"\\udc00\"}")
	got.expect(t, `"\ud83d\ude00"`, `"\ufffd \\ud83d \ufffd\ud83d\ude00 \ufffd"`, `{"a":"\ufffd"}`)
	got.expectNote(t, "U+FFFD in 2 rows, first at x.jsonl:2")
}

func TestBrokenRowShowsItsStart(t *testing.T) {
	reader, err := NewReader(strings.NewReader("{\"a\xff"+strings.Repeat("é", 1000)), "x", Options{})
	if err != nil {
		t.Fatal(err)
	}
	row, err := reader.Next()
	if want := `"{\"a` + replacement + strings.Repeat("é", 195) + `…"`; err != nil || string(row.JSON) != want {
		t.Errorf("Next = %s, %v; want %s", row.JSON, err, want)
	}
}
