package compose

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/batchllm/batchllm/io/record"
)

func write(t *testing.T, path, contents string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestPictures(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "input")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, contents := range map[string]string{"a.png": "GIF89a", "notes.png": "text", "huge.gif": "", "../outside.gif": "GIF89a"} {
		write(t, filepath.Join(dir, name), contents)
	}
	if err := os.Truncate(filepath.Join(dir, "huge.gif"), maxPictureBytes+1); err != nil {
		t.Fatal(err)
	}
	const part = `{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}}`
	const asked = `user=[{"type":"text","text":"p"},` + part
	options := Options{ImageField: "image", Dir: dir}
	checkReadings(t, options, []reading{
		{`{"prompt":"p","image":"a.png"}`, asked + "]"},
		{fmt.Sprintf(`{"prompt":"p","image":%q}`, filepath.Join(dir, "a.png")), asked + "]"},
		{`{"messages":[{"role":"user","content":"p"}],"image":["a.png","a.png"]}`, asked + "," + part + "]"},
		{`{"system":"s","image":"a.png"}`, "system=s | user=[" + part + "]"},
		{`{"id":"a.png","image":"a.png"}`, "invalid_row…--template…--system"},
		{`{"prompt":"p"}`, "missing_field…"},
		{`{"prompt":"p","image":null}`, "empty_input…"},
		{`{"prompt":"p","image":"gone.png"}`, `invalid_row: the picture "gone.png"…`},
		{`{"prompt":"p","image":"."}`, "invalid_row…not a file"},
		{`{"prompt":"p","image":"notes.png"}`, "invalid_row…not a PNG"},
		{`{"prompt":"p","image":"huge.gif"}`, "invalid_row…20 MB"},
		{`{"prompt":"p","image":"https://example.invalid/a.png"}`, "invalid_row…image_url"},
		{`{"prompt":"p","image":"../outside.gif"}`, "invalid_row…under the input's folder"},
		{fmt.Sprintf(`{"prompt":"p","image":%q}`, filepath.Join(parent, "outside.gif")), "invalid_row…under the input's folder"},
	})
	if err := os.Symlink(filepath.Join(parent, "outside.gif"), filepath.Join(dir, "link.gif")); err != nil {
		t.Skip("no links here:", err)
	}
	checkReadings(t, options, []reading{{`{"prompt":"p","image":"link.gif"}`, "invalid_row…under the input's folder"}})
}

func TestAPictureIsIdentifiedByItsContents(t *testing.T) {
	dir := t.TempDir()
	identify := func(name, contents string) [2]record.Key {
		write(t, filepath.Join(dir, name), contents)
		key, fingerprint := asking{`{"image":"` + name + `"}`, Options{ImageField: "image", Dir: dir, Template: "Describe."}}.identify(t)
		return [2]record.Key{key, fingerprint.Text}
	}
	first, renamed, edited := identify("a", "GIF89a1"), identify("b", "GIF89a1"), identify("a", "GIF89a2")
	if first != renamed || first[0] == edited[0] || first[1] == edited[1] {
		t.Errorf("first %x, renamed %x, edited %x", first, renamed, edited)
	}
}
