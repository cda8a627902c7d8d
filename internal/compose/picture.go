package compose

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/io/record"
)

// maxPictureBytes holds for all the pictures of a row. In base64 they just fit providers' requests.
const maxPictureBytes = 20 << 20

// readPictures returns a content part for each path in the row's picture field.
func (d *draft) readPictures() (members, *record.Failure) {
	if d.image == nil {
		return nil, nil
	}
	value, missing := d.lookUp(d.image)
	if missing != nil {
		return nil, missing
	}
	parts := members{{value: value}}
	if value.Kind() == '[' {
		parts = appendMembers(nil, value)
	}
	if len(parts) == 0 || isBlank(textOf(value)) {
		return nil, fail(record.EmptyInput, "%q names no picture", d.image.path)
	}
	room := maxPictureBytes
	for i, part := range parts {
		if part.value.Kind() != '"' {
			return nil, invalid("%q must be the path of a picture, not %s", d.image.path, excerpt(part.value))
		}
		path := textOf(part.value)
		data, mediaType, err := readPicture(cmp.Or(d.options.Dir, "."), path, room)
		if err != nil {
			return nil, invalid("the picture %q cannot be sent: %v", human.Clip(path, 200), err)
		}
		room -= len(data)
		sum := sha256.Sum256(data)
		d.source.Values = append(d.source.Values, identity.Value{Text: string(sum[:])})
		parts[i].value = picturePart(mediaType, data)
	}
	return parts, nil
}

func readPicture(dir, path string, room int) (data []byte, mediaType string, err error) {
	if strings.Contains(path, "://") || strings.HasPrefix(path, "data:") {
		return nil, "", errors.New(`--image takes files; send a URL as an "image_url" part in "messages"`)
	}
	if data, err = readUnder(dir, path, room); err != nil {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("%w; a picture must be a file under the input's folder (%s)", pathError.Err, human.Clean(dir))
		}
		return nil, "", err
	}
	mediaType = http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return nil, "", errors.New("it is not a PNG, JPEG, GIF or WebP file; convert it to one")
	}
	return data, mediaType, nil
}

// readUnder reads a file that no path or link can place outside dir.
func readUnder(dir, path string, room int) ([]byte, error) {
	if absolute, err := filepath.Abs(dir); err == nil && filepath.IsAbs(path) {
		if relative, err := filepath.Rel(absolute, path); err == nil {
			path = relative
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	switch info, err := root.Stat(path); { // before opening, which a named pipe would block
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a file")
	case info.Size() > int64(room):
		return nil, fmt.Errorf("a row's pictures may take %d MB; scale it down", maxPictureBytes>>20)
	default:
		return readFile(root, path, info.Size())
	}
}

func readFile(root *os.Root, path string, size int64) ([]byte, error) {
	file, err := root.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, size)
	_, err = io.ReadFull(file, data)
	return data, err
}

func picturePart(mediaType string, data []byte) jsontext.Value {
	const opening, closing = `{"type":"image_url","image_url":{"url":"data:%s;base64,`, `"}}`
	part := make([]byte, 0, len(opening)+len(mediaType)+base64.StdEncoding.EncodedLen(len(data))+len(closing))
	part = base64.StdEncoding.AppendEncode(fmt.Appendf(part, opening, mediaType), data)
	return append(part, closing...)
}

// attach puts pictures after a turn's text, so that rows share the longest prefix.
func attach(turn *record.Message, pictures members) {
	parts := appendMembers(nil, turn.Parts)
	if !isBlank(turn.Text) {
		text := members{{[]byte("type"), quote("text")}, {[]byte("text"), quote(turn.Text)}}
		parts = append(parts, member{value: text.encode('{')})
	}
	turn.Text, turn.Parts = "", append(parts, pictures...).encode('[')
}
