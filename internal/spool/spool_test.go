package spool

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func TestCursorsReadTheirOwnRows(t *testing.T) {
	rows := []Row{
		{Number: 1, JSON: jsontext.Value(`{"id":7}`), ID: jsontext.Value("7"), Shown: jsontext.Value("{}"), Group: 2, Items: []Item{
			{Slot: math.MaxUint32, Copy: 3, Repeat: true, Tokens: 4, Sample: 5, Chunk: record.Chunk{Number: 6, Start: 7, End: 8, Text: "é"}}, {Slot: 9},
		}},
		{Number: 2, JSON: jsontext.Value(`""`), Failure: &record.Failure{Kind: record.EmptyInput, Message: "no text"}},
		{Number: 3, JSON: jsontext.Value(strings.Repeat("1", 3*bufferSize)), Items: []Item{{}}},
		{Number: 4, JSON: jsontext.Value(`"a"`), Items: []Item{{Slot: 1}}},
	}
	dir := t.TempDir()
	s, err := Create(filepath.Join(dir, "spool"))
	if err != nil {
		t.Fatal(err)
	}
	offsets := []int64{0}
	for _, row := range rows {
		err = errors.Join(err, s.Write(&row))
		offsets = append(offsets, s.Size())
	}
	if err := errors.Join(err, s.Seal()); err != nil {
		t.Fatal(err)
	}
	for from := range offsets {
		for to := from; to < len(offsets); to++ {
			cursor := s.Cursor(offsets[from], offsets[to])
			for _, want := range rows[from:to] {
				row, err := cursor.Next()
				if err != nil {
					t.Fatal(err)
				}
				got := *row
				if got.Items = append([]Item(nil), got.Items...); !reflect.DeepEqual(got, want) {
					t.Errorf("row %d came back as %+.40v", want.Number, got)
				}
			}
			if _, err := cursor.Next(); !errors.Is(err, io.EOF) {
				t.Errorf("after rows %d to %d: %v", from, to, err)
			}
		}
	}
	// A row that is cut short must not pass for the end of the input.
	for _, size := range []int64{1, 4, 5, offsets[1] - 1} {
		if _, err := s.Cursor(0, size).Next(); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at %d: %v", size, err)
		}
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("Close left %v", left)
	}
}
