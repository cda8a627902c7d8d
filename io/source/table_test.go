package source

import (
	"slices"
	"strings"
	"testing"
)

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const clean = "sku,review\n007,\"Good, \"\"cheap\"\"\nand quick\"\nB2,très bon\n"
	_, body, _ := strings.Cut(clean, "\n")
	with := func(sep string) string {
		return "sku" + sep + "review\n007" + sep + "\"Good, \"\"cheap\"\"\nand quick\"\nB2" + sep + "très bon\n"
	}
	tests := []struct{ name, text, note string }{
		{"clean", clean, ""},
		{"no last newline", strings.TrimSpace(clean), ""},
		{"Excel", "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), ""},
		{"CR", strings.ReplaceAll(clean, "\n", "\r"), ""},
		{"Python on Windows", strings.Replace(clean, "\n", "\r\r\n", 1), ""},
		{"PowerShell", utf16Of("#TYPE System.Management.Automation.PSCustomObject\r\n" + clean), "line 2"},
		{"semicolons", with(";"), "semicolons"},
		{"tabs", with("\t"), "tabs"},
		{"bars", with("|"), "'|'"},
		{"sep line", "\ufeffsep=;\r\n" + with(";"), ""},
		{"quoted sep line", "\"sep=^\"\n" + with("^"), ""},
		{"space after commas", with(", "), ""},
		{"padded header", " sku\u00a0,\" review \"\n" + body, ""},
		{"empty rows", "\n,\nsku,review\n\n , \n" + body + ",\n\n\x1a", ""},
		{"empty last columns", "sku,review,,\n007,\"Good, \"\"cheap\"\"\nand quick\",,\nB2,très bon,\n", ""},
		{"empty first column", ",sku,review\n,007,\"Good, \"\"cheap\"\"\nand quick\"\n,B2,très bon\n", ""},
		{"title", "Customer reviews\n" + clean, `line 2; the title above it ("Customer reviews")`},
		{"title and gap", "Reviews\n\n" + clean, "line 3"},
		{"padded title", "Customer reviews,\n,\n" + clean, "line 3"},
		{"title with a comma", "Reviews, 2024\n\n" + with(";"), "line 3"},
		{"comments", "# Exported: today\n# By: Ann, Bob\n" + clean, "line 3"},
		{"joined files", strings.Replace(clean, "B2", "\ufeffsku,review\nB2", 1), "skipped in 1 row, first at x.csv:4"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := readString(t, "x.csv", tt.text)
			got.expect(t, `{"sku":"007","review":"Good, \"cheap\"\nand quick"}`, `{"sku":"B2","review":"très bon"}`)
			got.expectNote(t, tt.note)
			if !slices.Equal(got.info.Columns, []string{"sku", "review"}) {
				t.Errorf("Columns = %q", got.info.Columns)
			}
		})
	}
}

func TestTableLayouts(t *testing.T) {
	tests := []struct {
		name, text string
		want       []string
	}{
		{"header alone", "a,b\n", nil},
		{"cells stay as typed", "a,b,c\n 1.50 ,=1+1,5\" nail\n", []string{`{"a":" 1.50 ","b":"=1+1","c":"5\" nail"}`}},
		{"decimal commas", "a;b\n1,5;2,5\n3,5;4,5\n", []string{`{"a":"1,5","b":"2,5"}`, `{"a":"3,5","b":"4,5"}`}},
		{"semicolons in cells", "a,b\nx;y;z,1\np;q;r,2\n", []string{`{"a":"x;y;z","b":"1"}`, `{"a":"p;q;r","b":"2"}`}},
		{"index of pandas", ",review\n0,a\n1,b\n", []string{`{"column_1":"0","review":"a"}`, `{"column_1":"1","review":"b"}`}},
		{"familiar word as a value", "sku,kind\n\nA,text\nB,image\n", []string{`{"sku":"A","kind":"text"}`, `{"sku":"B","kind":"image"}`}},
		{"one-word title", "Export\nid,prompt\n1,a\n", []string{`{"id":"1","prompt":"a"}`}},
		{"title as wide as the table", "Exported:,today\n\nid,prompt\n1,a\n", []string{`{"id":"1","prompt":"a"}`}},
		{"grouped header", "Details,,Values\nid,prompt,n\n1,a,2\n", []string{`{"id":"1","prompt":"a","n":"2"}`}},
		{"one column", "Prompt\nred,green\nblue,pink\n", []string{`{"Prompt":"red,green"}`, `{"Prompt":"blue,pink"}`}},
		{"one column of prose", "review\nGood, cheap\nBad, slow\n", []string{`{"review":"Good, cheap"}`, `{"review":"Bad, slow"}`}},
		{"one column, uneven", "my notes\na,b\nc\n\"d, e\"\n\"Hi\" I said\n", []string{
			`{"my notes":"a,b"}`, `{"my notes":"c"}`, `{"my notes":"d, e"}`, `{"my notes":"\"Hi\" I said"}`,
		}},
		{"one column under a title", "Our test set\nprompt\na, b\nc\n", []string{`{"prompt":"a, b"}`, `{"prompt":"c"}`}},
		{"title or name", "colours\nred,green\nblue,pink\n", []string{`stop! x.csv:1: …cannot tell whether "colours"`}},
		{"title or name, with a gap", "Shop report\n\nreview\ngood\n", []string{"stop! x.csv:1: …header on line 3"}},
		{"repeated name", "a,b, a\n1,2,3\n", []string{`stop! x.csv:1: …columns 1 and 3 of the header are both named "a"`}},
		{"long row", "id,p\n1,a, b\n2,c\n", []string{"x.csv:2! …3 cells but the header has 2", `{"id":"2","p":"c"}`}},
		{"all rows long", "n,p\n1,a, b\n2,c, d\n", []string{"x.csv:2! …in quotes", "x.csv:3! …in quotes"}},
		{"short row", "a,b\n1,\"x\ny\"\n2\n3,z", []string{`{"a":"1","b":"x\ny"}`, "x.csv:4! …1 cell but", `{"a":"3","b":"z"}`}},
		{"value under no name", "id,p,\n1,a,b\n", []string{"x.csv:2! …name the extra column"}},
		{"stray quotes", "a,b\n1,\"say \"hi\" now\"\n2,z\n", []string{`x.csv:2! …as ""`, `{"a":"2","b":"z"}`}},
		{"unclosed quote", "a,b\n1,x\n2,\"y\n3,z\n", []string{`{"a":"1","b":"x"}`, "stop! x.csv:3: …never closed"}},
		{"quote closed by a later row", "a,b\n1,\"x\n2,\"y\"\n3,z\n", []string{"stop! x.csv:2: …closing quote is missing"}},
		{"code page", "a,b\n1,caf\xe9\n2,z\n", []string{"x.csv:2! …--encoding", `{"a":"2","b":"z"}`}},
		{"code page in the header", "a,caf\xe9\n1,2\n", []string{"stop! x.csv:1: …--encoding"}},
		{"JSON", `{"a":1,"b":2}`, []string{"stop! x.csv:1: …--format jsonl"}},
		{"code fence", "```csv\na,b\n1,2\n```", []string{"stop! x.csv:1: …code fence"}},
		{"endless separators", "a,b\n" + strings.Repeat(",", 1<<20), []string{"stop! x.csv:2: …more than 16,384 cells"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) { readString(t, "x.csv", tt.text).expect(t, tt.want...) })
	}
}

func TestStrayQuotesThatPairUpAreAnnounced(t *testing.T) {
	readString(t, "x.tsv", "id\tp\n1\t\"Hi\n2\tb\n3\ta 5\"\n").expectNote(t, "rows of their own in 1 row, first at x.tsv:2")
	readString(t, "x.csv", "id,p\n1,\"Hi\nBye, Ann\"\n").expectNote(t, "")
}

func TestTSVWithAndWithoutQuoting(t *testing.T) {
	readString(t, "x.tsv", "a\tb, c\n\"Hi\" she said\t1, 2\n\"x\ty\"\t\n").
		expect(t, `{"a":"\"Hi\" she said","b, c":"1, 2"}`, `{"a":"x\ty","b, c":""}`)
}
