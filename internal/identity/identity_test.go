package identity

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

func keyOf(request record.Request) record.Key {
	key, _ := new(Hasher).Identify(&request, record.Key{}, Wording{})
	return key
}

func param(name, value string) []record.Param {
	return []record.Param{{Name: name, Value: jsontext.Value(value)}}
}

func user(text string) record.Message { return record.Message{Role: "user", Text: text} }

func fullRequest() record.Request {
	return record.Request{
		Model: "m", MaxTokens: 100, Schema: jsontext.Value(`{"properties":{"b":{},"a":{}}}`),
		Messages: []record.Message{{Role: "system", Text: "Be brief."}, user("Hi")},
		Params:   append(param("seed", "7"), param("temperature", "0.5")...),
	}
}

// If this fails, every stored answer is lost to its owner. Undo the change; do not edit the file.
func TestGoldenKeys(t *testing.T) {
	var got strings.Builder
	for i, request := range []record.Request{
		{Model: "m", Messages: []record.Message{user("Hi")}},
		{Kind: record.Embed, Model: "e", Text: "日本語", Dimensions: 256},
		{Kind: record.Embed, Text: strings.Repeat("long ", 2000)},
		fullRequest(),
		{Messages: []record.Message{{Role: "user", Parts: jsontext.Value(`[{"type":"text","text":"Hi"}]`), Extra: param("name", `"n"`)}}},
		{Params: param("tools", `[{"parameters":{"z":-1.50e3,"a":[true,false,null]},"name":"f"}]`)},
	} {
		source := Source{Kind: request.Kind, Text: request.Text, Messages: request.Messages, Values: []Value{{"a", '"', "b"}}}
		key, f := new(Hasher).Identify(&request, source.Hash(), NewWording("s", "{{a}}"))
		fmt.Fprintf(&got, "request %d\nkey %x\ncopy %x\ntext %x\nsettings %x\noverlooking %x\n",
			i+1, key, Copy(key, 2), f.Text, f.Settings, f.Overlooking([]record.Setting{record.SettingModel}, 1))
	}
	want, err := os.ReadFile("testdata/keys.golden")
	if err != nil || got.String() != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("the keys differ from testdata/keys.golden (%v):\n%s", err, &got)
	}
}

func TestKeyIsSHA256OfTheEncoding(t *testing.T) {
	// Kind, model, text, no messages, no cap, dimensions, no params. Numbers are zigzag varints.
	want := sha256.Sum256([]byte("K\x02\x02e\x04hi\x00\x00\x10\x00"))
	if got := keyOf(record.Request{Kind: record.Embed, Model: "e", Text: "hi", Dimensions: 8}); got != record.Key(want[:16]) {
		t.Errorf("got %x, want %x", got, want[:16])
	}
}

func TestSpellingAndMeaning(t *testing.T) {
	for _, tt := range []struct {
		a, b string
		same bool
	}{
		{`0`, `-0.0e5`, true},
		{`1200`, `1.20E+3`, true},
		{`0.05`, `5e-2`, true},
		{`"é/"`, `"\u00e9\/"`, true},
		{`{"a":1,"b":{"c":[],"d":2}}`, ` { "b": {"d":2, "\u0063":[ ]}, "a":1 } `, true},
		{`9007199254740993`, `9007199254740992`, false},
		{`1`, `-1`, false},
		{`1`, `10`, false},
		{`1e99999999999`, `1e99999999998`, false},
		{`1`, `"1"`, false},
		{`true`, `false`, false},
		{`[1,2]`, `[2,1]`, false},
		{`[[1],2]`, `[[1,2]]`, false},
		{`["ab","c"]`, `["a","bc"]`, false},
		{`{}`, `[]`, false},
		{`{"a":1,"b":2}`, `{"a":2,"b":1}`, false},
		{`{"properties":{"a":{},"b":{}}}`, `{"properties":{"b":{},"a":{}}}`, false},
		{`[1`, `[2`, false},
	} {
		if same := keyOf(record.Request{Params: param("p", tt.a)}) == keyOf(record.Request{Params: param("p", tt.b)}); same != tt.same {
			t.Errorf("%s and %s: same key = %v", tt.a, tt.b, same)
		}
	}
}

func TestEachSettingChangesTheKeyAndOnlyItsOwnFacet(t *testing.T) {
	base := fullRequest()
	hasher := NewHasher([]string{"Be brief."}, base.Params, base.Schema)
	key, before := hasher.Identify(&base, record.Key{1}, NewWording("s", "t"))
	if key != keyOf(base) {
		t.Error("what a hasher knows beforehand changed a key")
	}
	changes := map[record.Setting]func(*record.Request, *Wording){
		record.SettingModel:       func(r *record.Request, _ *Wording) { r.Model = "n" },
		record.SettingSystem:      func(r *record.Request, w *Wording) { r.Messages[0].Text, *w = "x", NewWording("x", "t") },
		record.SettingTemplate:    func(r *record.Request, w *Wording) { r.Messages[1].Text, *w = "x", NewWording("s", "x") },
		record.SettingMaxTokens:   func(r *record.Request, _ *Wording) { r.MaxTokens = 0 },
		record.SettingTemperature: func(r *record.Request, _ *Wording) { r.Params = r.Params[:1] },
		record.SettingParams:      func(r *record.Request, _ *Wording) { r.Params[0].Value = jsontext.Value("8") },
		record.SettingSchema:      func(r *record.Request, _ *Wording) { r.Schema = jsontext.Value(`{"properties":{"a":{},"b":{}}}`) },
		record.SettingDimensions:  func(r *record.Request, _ *Wording) { r.Dimensions = 3 },
	}
	for _, changed := range Facets {
		request, wording := fullRequest(), NewWording("s", "t")
		changes[changed](&request, &wording)
		changedKey, after := hasher.Identify(&request, record.Key{1}, wording)
		if changedKey == key {
			t.Errorf("%s is not in the key", changed)
		}
		for _, overlooked := range Facets {
			settings := []record.Setting{overlooked, record.SettingEndpoint}
			if kept := before.Overlooking(settings, 0) == after.Overlooking(settings, 0); kept != (overlooked == changed) {
				t.Errorf("%s changed and %s overlooked: kept = %v", changed, overlooked, kept)
			}
		}
	}
}

func TestCopies(t *testing.T) {
	key := keyOf(fullRequest())
	if Copy(key, 0) != key || Copy(key, 1) == key || Copy(key, 1) == Copy(key, 2) {
		t.Error("copy 0 must be the key, and every other copy its own")
	}
}
