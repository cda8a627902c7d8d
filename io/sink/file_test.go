package sink

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/batchllm/batchllm/io/record"
)

var embedding = Options{Kind: record.Embed}

func draftFile(t testing.TB, path string, results ...record.Result) (*File, Stamp) {
	t.Helper()
	f, err := Create(path, embedding)
	must(t, err)
	writeAll(t, f, results...)
	stamp, err := f.Close()
	must(t, err)
	return f, stamp
}

func commitFile(t testing.TB, path string, results ...record.Result) Stamp {
	t.Helper()
	f, stamp := draftFile(t, path, results...)
	must(t, f.Commit())
	return stamp
}

func contents(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func inspect(t *testing.T, path string) Stamp {
	t.Helper()
	stamp, exists, err := Inspect(path, embedding)
	must(t, err)
	if exists != (stamp != "") {
		t.Errorf("exists is %v beside the stamp %q", exists, stamp)
	}
	return stamp
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestOutputChangesOnlyOnCommit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "folder", "out.jsonl")
	if stamp := inspect(t, path); stamp != "" {
		t.Errorf("a missing output has the stamp %q", stamp)
	}
	first := commitFile(t, path, embedded(1, 1))
	draftFile(t, path, embedded(1, 2), embedded(2, 3), embedded(3, 4))
	f, second := draftFile(t, path, embedded(1, 5))
	if inspect(t, path) != first {
		t.Error("the output changed before Commit")
	}
	must(t, f.Commit())
	if got := contents(t, path); got != render(t, embedding, embedded(1, 5)) || inspect(t, path) != second || exists(path+".partial") {
		t.Errorf("after Commit the output is %s", got)
	}
}

func TestStampNoticesAnyEdit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "v.npy")
	stamp := commitFile(t, path, embedded(1, 1, 2), embedded(2, 3, 4))
	if found := inspect(t, path); found != stamp || !stamp.Covers(found) {
		t.Fatalf("written as %q, found as %q", stamp, found)
	}
	for _, name := range []string{path, path + indexSuffix} {
		whole := contents(t, name)
		edits := []string{"", whole + "\x00", whole[:len(whole)-1]}
		for _, at := range []int{0, npyHeaderBytes - 1, npyHeaderBytes, len(whole) - 1} {
			edits = append(edits, whole[:at]+"~"+whole[at+1:])
		}
		for _, edited := range edits {
			must(t, os.WriteFile(name, []byte(edited), 0o666))
			if stamp.Covers(inspect(t, path)) {
				t.Errorf("%s passes for unchanged as %q", name, edited)
			}
		}
		must(t, os.WriteFile(name, []byte(whole), 0o666))
	}
}

func TestKillDuringCommitLeavesNoMismatchedPair(t *testing.T) {
	for done, steps := 0, 1; done <= steps; done++ {
		path := filepath.Join(t.TempDir(), "v.npy")
		old := commitFile(t, path, embedded(1, 1))
		f, fresh := draftFile(t, path, failed(1, `""`, record.EmptyInput, 0), embedded(2, 2))
		steps = len(f.commitSteps())
		for _, step := range f.commitSteps()[:done] {
			must(t, step())
		}
		found := inspect(t, path)
		if exists(path) && found != old && found != fresh {
			t.Errorf("after %d steps the matrix stands beside another's index", done)
		}
		if !old.Covers(found) && !fresh.Covers(found) {
			t.Errorf("after %d steps the files are not recognised", done)
		}
	}
}

func TestPathsNamesEveryFile(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "v.npy")
	commitFile(t, path, embedded(1, 1))
	f, _ := draftFile(t, path, embedded(1, 1))
	written, _ := filepath.Glob(filepath.Join(folder, "*"))
	if want := slices.Sorted(slices.Values(Paths(path, embedding))); !slices.Equal(written, want) {
		t.Errorf("wrote %q, named %q", written, want)
	}
	must(t, f.Discard())
	if left, _ := filepath.Glob(filepath.Join(folder, "*")); !slices.Equal(left, []string{path, path + indexSuffix}) {
		t.Errorf("Discard left %q", left)
	}
}

func TestFolderIsNoOutput(t *testing.T) {
	_, err := Create(t.TempDir(), Options{})
	wantError(t, err, "is a folder")
	_, _, err = Inspect(t.TempDir(), Options{})
	wantError(t, err, "is a folder")
}

func TestMatrix(t *testing.T) {
	path := filepath.Join(t.TempDir(), "v.npy")
	f, err := Create(path, Options{Kind: record.Embed, KeepFields: []string{}})
	must(t, err)
	writeAll(t, f, failed(1, `""`, record.EmptyInput, 0), embedded(2, 1, -2), failed(3, `"x"`, record.TooLong, 400), embedded(4, 0.5, 0))
	wantError(t, f.Write(new(embedded(5, 1, 2, 3))), "row 5 has 3 dimensions and those before it have 2")
	wantError(t, f.Write(new(embedded(5))), "row 5 has no vector")

	header := "\x93NUMPY\x01\x00v\x00{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2), }"
	want := header + strings.Repeat(" ", 127-len(header)) + "\n\x00\x00\x80\x3f\x00\x00\x00\xc0\x00\x00\x00\x3f\x00\x00\x00\x00"
	if got := contents(t, path+".partial"); got != want {
		t.Errorf("the unfinished matrix is\n%q, want\n%q", got, want)
	}
	must(t, f.Commit())
	starts := []string{`{"row":1,"status":"error","error"`, `{"row":2,"status":"ok","matrix_row":0,`, `{"row":3,"status":"error","error"`, `{"row":4,"status":"ok","matrix_row":1,`}
	index := contents(t, path+indexSuffix)
	if !slices.EqualFunc(slices.Collect(strings.Lines(index)), starts, strings.HasPrefix) || strings.Count(index, "matrix_row") != 2 || strings.Contains(index, "embedding") {
		t.Errorf("the index is\n%s", index)
	}
}

func BenchmarkMatrix(b *testing.B) {
	results := slices.Repeat([]record.Result{embedded(1, randomVector(1536)...)}, 2000)
	path := filepath.Join(b.TempDir(), "v.npy")
	commitFile(b, path, results...)
	b.Run("write", func(b *testing.B) {
		b.SetBytes(2000 * 1536 * floatBytes)
		for b.Loop() {
			commitFile(b, path, results...)
		}
	})
	b.Run("inspect", func(b *testing.B) {
		b.SetBytes(2000 * 1536 * floatBytes)
		for b.Loop() {
			_, _, err := Inspect(path, embedding)
			must(b, err)
		}
	})
}
