package packed

import (
	"errors"
	"math"
	"testing"
)

func TestFieldsComeBackAndACutIsNoticed(t *testing.T) {
	type fields struct {
		small, negative int
		large           int64
		text, empty     string
		float           float64
	}
	want := fields{1, -1, math.MaxInt64, "café\x00", "", 0.1}
	data := AppendInt(AppendInt(AppendInt(nil, want.small), want.negative), want.large)
	data = AppendFloat(AppendText(AppendText(data, want.text), want.empty), want.float)
	for size := range len(data) + 1 {
		r := Reader{Rest: data[:size]}
		got := fields{r.Int(), r.Int(), r.Int64(), r.Text(), r.Text(), r.Float()}
		if size == len(data) && (got != want || r.Err != nil || len(r.Rest) > 0) {
			t.Errorf("got %+v and %+v, want %+v", got, r, want)
		} else if size < len(data) && (!errors.Is(r.Err, ErrShort) || got.float != 0) {
			t.Errorf("cut at %d: got %+v, %v", size, got, r.Err)
		}
	}
}

func TestImpossibleLengths(t *testing.T) {
	for _, length := range []int{-1, 2, math.MaxInt} {
		r := Reader{Rest: append(AppendInt(nil, length), 'x')}
		if got := r.Bytes(); got != nil || !errors.Is(r.Err, ErrShort) {
			t.Errorf("length %d: got %q, %v", length, got, r.Err)
		}
	}
}

func TestAppendingToAFieldSparesTheNext(t *testing.T) {
	r := Reader{Rest: AppendText(AppendText(nil, "a"), "b")}
	if first := append(r.Bytes(), '!'); string(first) != "a!" || r.Text() != "b" {
		t.Errorf("got %q and %+v", first, r)
	}
}
