package sink

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func TestCSVTables(t *testing.T) {
	good := answered(1, `{"b":"007","a":-1.50,"c":{"x":1},"d":null}`, "one\ntwo\r, \"3\"")
	valued := func(value string) record.Result {
		return with(good, func(r *record.Result) { r.Value = jsontext.Value(value) })
	}
	calling := with(good, func(r *record.Result) { r.Text, r.ToolCalls = "", jsontext.Value("[ 1 ]") })
	tests := []struct {
		name    string
		o       Options
		results []record.Result
		want    []string
	}{
		{"no rows", Options{Columns: []string{"=a"}}, nil, []string{"'=a,output,status,error"}},
		{"rows of every shape", Options{Columns: []string{"a", "b", "c", "d", "prompt"}},
			[]record.Result{good, failed(2, `"p"`, record.BadRequest, 400)},
			[]string{"a,b,c,d,prompt,output,status,error", `-1.50,007,"{""x"":1}",,,"one` + "\ntwo\r" + `, ""3""",ok,`, ",,,,p,,error,bad_request (HTTP 400): no"}},
		{"a broken row", Options{Columns: []string{"id", "prompt"}}, []record.Result{failed(1, `"2,b,c"`, record.InvalidRow, 0)},
			[]string{"id,prompt,output,status,error", ",,,error,\"invalid_row: no\nRow: 2,b,c\""}},
		{"taken names", Options{Columns: []string{"Status", "ERROR", "batchllm_error", "score"}, OutputFields: []string{"Score", "status"}}, nil,
			[]string{"Status,ERROR,batchllm_error,score,batchllm_Score,batchllm_status,batchllm_batchllm_status,batchllm_batchllm_error"}},
		{"kept fields and samples", Options{Columns: []string{"a", "b"}, KeepFields: []string{"B"}, Samples: true},
			[]record.Result{with(calling, func(r *record.Result) { r.Sample = 2 })},
			[]string{"b,sample,output,status,error", `007,2,"{""output"":"""",""tool_calls"":[1]}",ok,`}},
		{"schema", Options{OutputFields: []string{"mood", "score"}},
			[]record.Result{valued(`{"score": -2, "mood": "=bad"}`), valued("{\"mood\": [1,\n2]}"), with(answered(3, `{}`, "oops"), invalidAnswer), calling},
			[]string{
				"mood,score,status,error", "'=bad,-2,ok,", `"[1,2]",,ok,`, ",,error,\"invalid_answer: no\nReply: oops\"",
				`,,ok,"Reply: {""output"":"""",""tool_calls"":[1]}"`,
			}},
		{"schema with no fields", Options{}, []record.Result{valued(`"yes"`), valued(`[1, 2]`)}, []string{"output,status,error", "yes,ok,", `"[1,2]",ok,`}},
		{"chunks", Options{Kind: record.Embed, Chunks: true},
			[]record.Result{
				with(embedded(1, 1, 0.5), func(r *record.Result) { r.Chunk = &record.Chunk{Number: 1, End: 2, Text: "ab"} }),
				failed(2, `{}`, record.EmptyInput, 0),
			},
			[]string{"chunk,start,end,text,embedding,status,error", `1,0,2,ab,"[1,0.5]",ok,`, ",,,,,error,empty_input: no"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			tt.o.Format = CSV
			if got, want := render(t, tt.o, tt.results...), "\uFEFF"+strings.Join(tt.want, "\r\n")+"\r\n"; got != want {
				t.Errorf("\n got %q\nwant %q", got, want)
			}
		})
	}
}

func TestCSVTextIsNeverAFormula(t *testing.T) {
	formulas := []string{"=1+1", "+A1", "-A1", "@SUM(A1)", "\tx", "\rx", "  =1", "\n=1", "\u200b=1", "\x00=1", "＝1", "-1+1", "- item", "-", "-Inf", "-0x1p4", "-1_0", "=5"}
	harmless := []string{"", "a=b", "-5", "+5", "-.5", "-1.5e-3", "-1,234.50", "-0,5", "-12%", " -3 ", "'quoted", "é"}
	for _, text := range slices.Concat(formulas, harmless) {
		want := text
		if slices.Contains(formulas, text) {
			want = "'" + text
		}
		cells, err := csv.NewReader(strings.NewReader(string(appendRecord(nil, []string{text, ""})))).Read()
		if err != nil || cells[0] != want {
			t.Errorf("%q is written %q (%v), want %q", text, cells, err, want)
		}
	}
}

func TestCSVSaysWhatItCannotHold(t *testing.T) {
	w, err := NewWriter(io.Discard, Options{Format: CSV, OutputFields: []string{"a"}})
	must(t, err)
	valued := func(value, reasoning string) record.Result {
		return with(answered(1, `{}`, ""), func(r *record.Result) { r.Value, r.Reasoning = jsontext.Value(value), reasoning })
	}
	writeAll(t, w, valued(`{"a":"`+strings.Repeat("é", excelCellSize)+`"}`, ""))
	if notes := Notes(w); notes != nil {
		t.Errorf("a row that fits drew the notes %q", notes)
	}
	writeAll(t, w, valued(`{"a":1,"b":2}`, "hm"), valued(`{"a":"`+strings.Repeat("x", excelCellSize+1)+`"}`, "hm"))
	notes := strings.Join(Notes(w), "\n")
	for _, want := range []string{"reasoning, which 2 rows had", "1 row had more", "1 row had a longer one"} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
}
