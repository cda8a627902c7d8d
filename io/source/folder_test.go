package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFolderOfTexts(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"b.TXT": utf16Of("é"), "a/z.md": "\ufeff# Z\r\n", "a/deep/y.markdown": "", "c.txt": "caf\xe9",
		".git/x.txt": "hidden", "a/.secret.md": "hidden", "data.txt": "a\x00b", "main.go": "other", "logo.png": "picture",
		"out.txt": "own", "out.txt.batchllm/x.txt": "own",
	})
	own := func(path string) bool { return strings.HasPrefix(path, filepath.Join(dir, "out.txt")) }
	got := readPath(t, dir, Options{Pictures: true, Skip: own})
	got.expect(t, `{"id":"a/deep/y.markdown","text":""}`, `{"id":"a/z.md","text":"# Z\r\n"}`, `{"id":"b.TXT","text":"é"}`,
		filepath.Join(dir, "c.txt")+"! …--encoding")
	got.expectNote(t, "skipped 2 hidden items (such as .git), 1 binary file (data.txt), 1 picture (logo.png), 1 other file (main.go).")
	if got.info.Dir != dir || got.info.PictureField != "" {
		t.Errorf("Info = %+v", got.info)
	}
}

func TestFolderOfPictures(t *testing.T) {
	dir := writeFiles(t, map[string]string{"b.JPG": "x", "cats/a.png": "x", "README.md": "about"})
	got := readPath(t, dir, Options{Pictures: true})
	got.expect(t, `{"id":"b.JPG","image":"b.JPG"}`, `{"id":"cats/a.png","image":"cats/a.png"}`)
	got.expectNote(t, "1 text file (README.md). To read the text files instead, add --format text.")
	if got.info.PictureField != "image" {
		t.Errorf("Info = %+v", got.info)
	}
	readPath(t, dir, Options{}).expect(t, `{"id":"README.md","text":"about"}`)
	readPath(t, dir, Options{Pictures: true, Format: "text"}).expect(t, `{"id":"README.md","text":"about"}`)
	readPath(t, dir, Options{Format: "csv"}).expect(t, "stop! …leave out --format")
}

func TestNoLinkLeadsOutOfAFolder(t *testing.T) {
	top := writeFiles(t, map[string]string{"secret.txt": "secret", "docs/a.txt": "a"})
	dir := filepath.Join(top, "docs")
	for link, target := range map[string]string{
		"b.txt": "a.txt", "c.txt": "../secret.txt", "d.txt": filepath.Join(top, "secret.txt"), "up": "..", "loop": ".", "gone.txt": "none",
	} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Skip("no symbolic links here:", err)
		}
	}
	got := readPath(t, dir, Options{})
	got.expect(t, `{"id":"a.txt","text":"a"}`, `{"id":"b.txt","text":"a"}`)
	got.expectNote(t, "5 unfollowed links")
}

func TestFolderInACodePage(t *testing.T) {
	dir := writeFiles(t, map[string]string{"a.txt": utf16Of("é"), "b.txt": "caf\xe9"})
	readPath(t, dir, Options{Encoding: "latin1"}).expect(t, `{"id":"a.txt","text":"é"}`, `{"id":"b.txt","text":"café"}`)
}

func TestABrokenFileKeepsItsID(t *testing.T) {
	reader, err := Open(writeFiles(t, map[string]string{"a/b.txt": "caf\xe9"}), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if row, _ := reader.Next(); row.Problem == nil || string(row.JSON) != `{"id":"a/b.txt"}` {
		t.Errorf("got %s, %v", row.JSON, row.Problem)
	}
}
