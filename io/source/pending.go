package source

import (
	"errors"
	"io"
)

func (r *Reader) startTable(*window, format) error { return errors.New("tables are not read yet") }

func (r *Reader) startParquet(io.Reader, string, string) error {
	return errors.New("parquet is not read yet")
}
