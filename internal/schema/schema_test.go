package schema

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const review = `{"type":"object","properties":{"sentiment":{"enum":["good","bad"]},"score":{"type":"number","minimum":1},` +
	`"tags":{"items":{"type":"string"}}},"required":["sentiment"],"additionalProperties":false}`

func TestCheck(t *testing.T) {
	s, err := Compile(jsontext.Value(review))
	if err != nil {
		t.Fatal(err)
	}
	const good = `{"sentiment":"good","score":12345678901234567890.10}`
	for _, reply := range []string{good, " {\n\"sentiment\": \"good\", \"score\": 12345678901234567890.10}\n", "```json\n" + good + "\n```\n", "```" + good + "```"} {
		if got, err := s.Check(reply); err != nil || string(got) != good {
			t.Errorf("Check(%q) = %s, %v", reply, got, err)
		}
	}
	for reply, want := range map[string]string{
		"":                                       "ends too early",
		`{"sentiment":"go`:                       "ends too early",
		"Sure! " + good:                          "not valid JSON",
		good + good:                              "not valid JSON",
		`{"sentiment":"good","sentiment":"bad"}`: "duplicate",
		`{}`:                                     "schema: missing property 'sentiment'",
		`{"sentiment":"meh","score":0}`:          "at '/score': minimum: got 0, want 1; at '/sentiment': value must be one of 'good', 'bad'",
		`{"sentiment":"bad","tags":[1,2,3,4,5]}`: "and 2 more",
		`{"score":1e999999999}`:                  "digits",
		strings.Repeat("[", 300) + strings.Repeat("]", 300): "nested",
	} {
		if _, err := s.Check(reply); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 300 {
			t.Errorf("Check(%q) = %v, want %q", reply, err, want)
		}
	}
}

func TestBadSchemas(t *testing.T) {
	for document, want := range map[string]string{
		`{"type":`:                 "not valid JSON",
		`["a"]`:                    "JSON object",
		`{"sentiment":"positive"}`: "not an example",
		`{"type":"strng"}`:         "at '/type'",
		`{"$ref":"#/$defs/gone"}`:  "gone",
	} {
		if _, err := Compile(jsontext.Value(document)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%s) = %v, want %q", document, err, want)
		}
	}
}

func TestNothingIsLoaded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(path, []byte(review), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{server.URL, "file://" + filepath.ToSlash(path), "other.json"} {
		if _, err := Compile(fmt.Appendf(nil, `{"$ref":%q}`, address)); err == nil || !strings.Contains(err.Error(), "nothing is loaded") {
			t.Errorf("%s: %v", address, err)
		}
	}
	if _, err := Compile(jsontext.Value(`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object"}`)); err != nil {
		t.Errorf("the standard drafts are built in, yet: %v", err)
	}
}

func TestWrappersAndProperties(t *testing.T) {
	wrapped := `{"name":"r","strict":true,"schema":` + review + `}`
	for _, document := range []string{review, wrapped, `{"type":"json_schema","json_schema":` + wrapped + `}`} {
		if got := Unwrap(jsontext.Value(document)); string(got) != review {
			t.Errorf("Unwrap(%s) = %s", document, got)
		}
	}
	const own = `{"type":"object","schema":{}}`
	if got := Unwrap(jsontext.Value(own)); string(got) != own {
		t.Errorf("a schema was taken for a wrapper: %s", got)
	}
	for _, document := range []string{wrapped, `{"$ref":"#/$defs/R","$defs":{"R":` + review + `}}`} {
		if got := Properties(jsontext.Value(document)); !slices.Equal(got, []string{"sentiment", "score", "tags"}) {
			t.Errorf("Properties(%s) = %q", document, got)
		}
	}
	if got := Properties(nil); got != nil {
		t.Errorf("no schema has the properties %q", got)
	}
}

func BenchmarkCheck(b *testing.B) {
	s, err := Compile(jsontext.Value(review))
	if err != nil {
		b.Fatal(err)
	}
	for _, tags := range []int{1, 1000} {
		b.Run(fmt.Sprint(tags), func(b *testing.B) {
			reply := `{"sentiment":"good","score":4,"tags":["a"` + strings.Repeat(`,"tag"`, tags) + `]}`
			b.ReportAllocs()
			for b.Loop() {
				if _, err := s.Check(reply); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
