package source

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// The fixtures are written by pyarrow and DuckDB: see testdata/parquet/make.py.
func fixture(name string) string { return filepath.Join("testdata", "parquet", name+".parquet") }

func fixtureBytes(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(fixture(name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

var nestedRows = []string{
	`{"prompt":"Café \"x\"\n","messages":[{"role":"user","content":"hi"},null,{"role":"a","content":null}],"grid":[[1,null],[],null,[2]],` +
		`"meta":{"tags":["a","b"],"by":{"name":"Ann"}},"counts":{"x":[1,2],"y":null},"names":{"1":"one"},"nothing":null}`,
	`{"prompt":null,"messages":null,"grid":[[]],"meta":{"tags":null,"by":null},"counts":{},"names":null,"nothing":null}`,
	`{"prompt":"","messages":[],"grid":null,"meta":null,"counts":null,"names":{"-2":null},"nothing":null}`,
}

func TestParquetFromOtherWriters(t *testing.T) {
	for name, want := range map[string][]string{
		"nested-snappy": nestedRows, "nested-zstd-v2": nestedRows, "nested-gzip-old": nestedRows,
		"nested-lz4": nestedRows, "nested-brotli": nestedRows,
		"numbers": {
			`{"i8":-128,"i64":-9223372036854775808,"u32":4294967295,"u64":18446744073709551615,"f16":-1.5,"f32":0.1,"f64":1e+300,` +
				`"price":-0.05,"wide":-12345678901234567890123456789.000000001,"flag":true,"blob":"AP8Q"}`,
			`{"i8":127,"i64":9007199254740993,"u32":0,"u64":0,"f16":5.960464477539063e-8,"f32":null,"f64":null,` +
				`"price":12.50,"wide":0.000000000,"flag":false,"blob":"text é"}`,
		},
		"times": {
			`{"day":"2024-02-29","clock":"23:59:01.000005","local":"2024-02-29T12:30:05.123","utc":"2024-02-29T12:30:05.123Z"}`,
			`{"day":"0001-01-01","clock":"00:00:00","local":"1969-12-31T23:59:59.5","utc":"1969-12-31T23:59:59.5Z"}`,
		},
		"int96": {`{"at":"2024-02-29T12:30:05.123"}`, `{"at":"1969-12-31T23:59:59.5"}`},
		"duckdb": {
			`{"id":"123e4567-e89b-12d3-a456-426614174000","doc":{"a":[1.50,null]},"span":"P14M3DT1.500S","small":-1.5,"whole":7,` +
				`"kind":"b","deep":[{"k":{"x":1}}],"at":"2024-01-02T01:04:05Z"}`,
			`{"id":null,"doc":null,"span":null,"small":null,"whole":null,"kind":null,"deep":null,"at":null}`,
		},
		"no-rows":     nil,
		"broken-rows": {fixture("broken-rows") + ` row 1! column "text"…UTF-8`, fixture("broken-rows") + " row 2! …key twice", `{"text":"ok","map":{"k":1}}`},
		"huge-row":    {`{"prompt":"small"}`, "stop! " + fixture("huge-row") + ` row 2: in column "prompt"…64 MB`},
	} {
		t.Run(name, func(t *testing.T) { readPath(t, fixture(name), Options{}).expect(t, want...) })
	}
}

func TestParquetAnnouncesWhatJSONCannotHold(t *testing.T) {
	got := readPath(t, fixture("numbers"), Options{})
	got.expectNote(t, `column "f64" has null for 1 such value`)
	got.expectNote(t, `base64: 1 value in column "blob"`)
}

func TestParquetFromAPipe(t *testing.T) {
	scratch := t.TempDir()
	got := readStream(t, "a pipe", bytes.NewReader(fixtureBytes(t, "nested-snappy")), Options{Format: "parquet", ScratchDir: scratch})
	got.expect(t, nestedRows...)
	if want := []string{"prompt", "messages", "grid", "meta", "counts", "names", "nothing"}; !slices.Equal(got.info.Columns, want) {
		t.Errorf("Columns = %q", got.info.Columns)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestParquetThatIsNot(t *testing.T) {
	whole := string(fixtureBytes(t, "nested-lz4"))
	readString(t, "x.parquet", whole[:len(whole)-1]).expect(t, "stop! x.parquet: …cut short")
	readString(t, "x.parquet", strings.Replace(whole, "user", "usex", 2)).expect(t, "stop! x.parquet row 1: …damaged")
	readString(t, "x.parquet", "").expect(t, "stop! x.parquet: …not a Parquet file")
	readString(t, "x.parquet.gz", compress(t, ".gz", whole)).expect(t, "stop! …unpack")
}

func TestParquetAcrossPagesAndGroups(t *testing.T) {
	type row struct {
		Text string  `parquet:"text"`
		Bare []int32 `parquet:"bare"` // A repeated field with no list around it, as older writers make.
	}
	var rows []row
	var want []string
	for i := range 1000 {
		rows = append(rows, row{fmt.Sprint("row ", i), slices.Repeat([]int32{int32(i)}, i%300)})
		want = append(want, fmt.Sprintf(`{"text":"row %d","bare":[%s]}`, i, strings.TrimSuffix(strings.Repeat(fmt.Sprint(i, ","), i%300), ",")))
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.PageBufferSize(512), parquet.MaxRowsPerRowGroup(400)); err != nil {
		t.Fatal(err)
	}
	readStream(t, "x.parquet", &file, Options{}).expect(t, want...)
}
