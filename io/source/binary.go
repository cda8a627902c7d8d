package source

import (
	"bytes"
	"errors"
)

// sniffBytes is how much of a file is looked at to tell what it is.
const sniffBytes = 1024

// refuseKnownBinary names the files that people give by mistake.
func refuseKnownBinary(head []byte) error {
	at := func(offset int, magic string) bool {
		return len(head) >= offset && bytes.HasPrefix(head[offset:], []byte(magic))
	}
	const unpack = "; unpack it first (only .gz and .zst of a single file are read directly)"
	switch {
	case at(0, "PK\x03\x04"):
		return errors.New("this is a spreadsheet such as an Excel .xlsx, or another zip archive; " +
			`save the sheet as "CSV UTF-8", or unpack the archive, and give that file`)
	case at(0, "\xd0\xcf\x11\xe0"):
		return errors.New(`this is an Excel .xls or another binary Office file; save it as "CSV UTF-8" and give that file`)
	case at(0, "PAR1\x15"):
		return errors.New("this is a Parquet file; add --format parquet")
	case at(0, "ARROW1\x00"), at(0, "\xff\xff\xff\xff"):
		return errors.New("this is an Arrow file; export it as Parquet or JSONL")
	case at(0, "SQLite format 3\x00"):
		return errors.New("this is an SQLite database; export the rows as CSV or JSON")
	case at(0, "%PDF-"):
		return errors.New("this is a PDF; extract its text first, for example with pdftotext")
	case at(0, "\x89PNG"), at(0, "\xff\xd8\xff"), at(0, "RIFF") && at(8, "WEBP"):
		return errors.New("this is a picture; give its folder as the input, or name it in a row and add --image FIELD")
	case at(257, "ustar\x00"), at(257, "ustar  \x00"):
		return errors.New("this is a tar archive" + unpack)
	case at(0, "BZh") && at(4, "1AY&SY"), at(0, "\xfd7zXZ"), at(0, "7z\xbc\xaf"):
		return errors.New("this is a bzip2, xz or 7z archive" + unpack)
	}
	return nil
}

// refuseBinary judges the start of the decoded text.
func refuseBinary(head []byte) error {
	// Junk in JSON is the fault of its own line.
	if bytes.HasPrefix(head, []byte(`{"`)) || !isBinary(head) {
		return nil
	}
	if zeros := bytes.Count(head, []byte{0}); zeros > len(head)/4 && zeros < len(head)*4/5 {
		return errors.New("this is binary data, UTF-32, or UTF-16 with no byte order mark; " +
			"save it as UTF-8, or for UTF-16 add --encoding utf-16le or utf-16be")
	}
	return errors.New("this is binary data, not text; give JSONL, JSON, CSV, TSV, Parquet, plain text or a folder")
}

// isBinary looks for more control characters than text has. One in ten random bytes is such.
func isBinary(head []byte) bool {
	const escape = 0x1b
	controls := 0
	for _, c := range head {
		if c < '\t' || c > '\r' && c < ' ' && c != escape {
			controls++
		}
	}
	return controls > 2 && controls > len(head)/20
}
