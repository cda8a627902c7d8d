package progress

import (
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/runner"
)

// jsonFormat writes one object a line, each of which names its kind in "event".
type jsonFormat struct {
	w        io.Writer
	schedule schedule
}

func (f *jsonFormat) opening(opening runner.Opening) {
	_ = WriteJSON(f.w, struct {
		Event string    `json:"event"`
		At    time.Time `json:"at"`
		runner.Opening
	}{"opening", time.Now(), opening})
}

func (f *jsonFormat) notice(notice runner.Notice) {
	_ = WriteJSON(f.w, struct {
		Event string `json:"event"`
		runner.Notice
	}{"notice", notice})
}

func (f *jsonFormat) frame(now time.Time, latest *runner.Progress) {
	if latest == nil || !f.schedule.due(now) {
		return
	}
	_ = WriteJSON(f.w, struct {
		Event string `json:"event"`
		runner.Progress
	}{"progress", *latest})
}

func (f *jsonFormat) ending(ending Ending) {
	_ = WriteJSON(f.w, struct {
		Event string    `json:"event"`
		At    time.Time `json:"at"`
		Ending
	}{"summary", time.Now(), ending})
}

// WriteJSON writes a value as one line, whatever bytes its strings hold.
func WriteJSON[T any](w io.Writer, value T) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = w.Write(append(human.EscapeLines(line), '\n'))
	return err
}
