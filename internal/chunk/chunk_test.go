package chunk

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/batchllm/batchllm/internal/tokens"
	"github.com/batchllm/batchllm/io/record"
)

func splitter(size, overlap int) Splitter {
	tokenizer, _ := tokens.ForModel(record.Embed, "")
	return Splitter{Size: size, Overlap: overlap, Count: tokenizer.Count}
}

func texts(chunks []record.Chunk) []string {
	var texts []string
	for _, c := range chunks {
		texts = append(texts, c.Text)
	}
	return texts
}

// A style makes text of random words, with a sentence of about 12 and a paragraph of about 70.
type style struct{ words, space, stop, gap string }

const english = "the party shall pay all fees within thirty days of notice unless otherwise agreed indemnification 2024 Smith"

var styles = map[string]style{
	"prose":     {english, " ", ". The ", ".\n\nA "},
	"sentences": {english, " ", ". The ", ". A "},
	"words":     {english, " ", " ", " "},
	"lines":     {english, " ", "\n", "\n"},
	"chinese":   {"合同 双方 应当 在 三十 天 内 支付 所有 费用 除非 另有 约定", "", "。", "。"},
	"unbroken":  {"a b Q Z 3 9 + / x K e7 Tm", "", "", ""},
}

func (s style) text(size int) string {
	random, words := rand.New(rand.NewPCG(1, 2)), strings.Fields(s.words)
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(words[random.IntN(len(words))])
		switch n := random.IntN(72); {
		case n == 0:
			text.WriteString(s.gap)
		case n < 6:
			text.WriteString(s.stop)
		default:
			text.WriteString(s.space)
		}
	}
	return text.String()
}

func checkPromises(s Splitter, text string) error {
	runes, covered, lastStart := []rune(text), 0, -1
	for i, c := range s.Split(text) {
		switch {
		case c.Number != i+1 || c.Start <= lastStart || c.End <= covered:
			return fmt.Errorf("out of order: %+v", c)
		case string(runes[c.Start:c.End]) != c.Text:
			return fmt.Errorf("wrong offsets: %+v", c)
		case strings.TrimSpace(c.Text) == "" || s.Count(c.Text) > s.Size:
			return fmt.Errorf("%d tokens: %+v", s.Count(c.Text), c)
		case c.Start < covered && s.Count(string(runes[c.Start:covered])) > s.Overlap:
			return fmt.Errorf("too much overlap: %+v", c)
		case c.Start > covered && strings.TrimSpace(string(runes[covered:c.Start])) != "":
			return fmt.Errorf("text is lost before %+v", c)
		}
		covered, lastStart = c.End, c.Start
	}
	if rest := string(runes[covered:]); strings.TrimSpace(rest) != "" {
		return fmt.Errorf("the end is lost: %q", rest)
	}
	return nil
}

func TestPromisesHoldForAnyText(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	piece := rapid.OneOf(rapid.StringN(0, 8, -1), rapid.SampledFrom([]string{
		" ", "   ", "\n", "\n\n", "\r\n", ". ", "。", "# ", "word", " The", "👩‍👩‍👧‍👦", "e\u0301\u0301", "日本語", "1234", "\u00a0", "।",
	}))
	rapid.Check(t, func(t *rapid.T) {
		overlap := rapid.IntRange(0, 12).Draw(t, "overlap")
		s := splitter(overlap+rapid.IntRange(MinSize, 30).Draw(t, "room"), overlap)
		if err := checkPromises(s, strings.Join(rapid.SliceOfN(piece, 20, 200).Draw(t, "pieces"), "")); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzSplit(f *testing.F) {
	f.Add("# A\n\nOne. Two three\nfour。五六 👩‍👩‍👧‍👦", uint8(1), uint8(2))
	f.Fuzz(func(t *testing.T, text string, room, overlap uint8) {
		if !utf8.ValidString(text) {
			return
		}
		if err := checkPromises(splitter(MinSize+int(room)+int(overlap), int(overlap)), text); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCutsAtTheStrongestBreak(t *testing.T) {
	for _, tt := range []struct {
		name string
		size int
		want []string
	}{
		{"what fits is whole", 20, []string{"One two.\n\nThree four."}},
		{"paragraphs", 9, []string{"One two. Three four.\n\n", "Five six. Seven eight."}},
		{"sentences before wraps", 10, []string{"One two three\nfour five six. ", "Seven eight\nnine ten one two."}},
		{"not in numbers or abbreviations", 14, []string{"Pay 3.5 now, e.g. today. ", "Then wait for it all to clear."}},
		{"headings stay with their text", 10, []string{"One two three.\n\n", "# Title\n\nFour five six seven."}},
		{"Chinese", 10, []string{"今天天气很好。", "我们去公园。"}},
		{"Hindi", 18, []string{"यह एक घर है। ", "वह एक कार है।"}},
	} {
		if got := texts(splitter(tt.size, 0).Split(strings.Join(tt.want, ""))); !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q", tt.name, got)
		}
	}
}

func TestChunksAreFullAndEditsStayLocal(t *testing.T) {
	for name, style := range styles {
		s, text := splitter(200, 20), style.text(24_000)
		before := texts(s.Split(text))
		if err := checkPromises(s, text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		full := float64(s.Count(strings.Join(before, ""))) / float64(s.Size*len(before))
		const edits = 5
		changed, runes := 0, []rune(text)
		for edit := range edits {
			at := edit * len(runes) / edits
			for _, chunk := range texts(s.Split(string(runes[:at]) + "some words that were not here before " + string(runes[at:]))) {
				if !slices.Contains(before, chunk) {
					changed++
				}
			}
		}
		t.Logf("%s: %.2f full, %d changed", name, full, changed)
		if full < 0.6 || changed > 3*edits {
			t.Errorf("%s: chunks are %.2f full, and %d edits changed %d of %d", name, full, edits, changed, len(before))
		}
	}
}

func TestOverlapRepeatsWholeWords(t *testing.T) {
	s, text := splitter(100, 20), styles["prose"].text(5000)
	chunks := s.Split(text)
	for i, c := range chunks[1:] {
		repeated := text[c.Start:chunks[i].End]
		if s.Count(repeated) < s.Overlap/2 || !strings.ContainsAny(text[c.Start-1:c.Start], " \n") {
			t.Errorf("chunk %d repeats %q", c.Number, repeated)
		}
	}
}

func TestWorkIsLinear(t *testing.T) {
	for _, unit := range []string{"a", " ", ".", "\n", "a ", "\u0301", "。", ".\"", "# a\n\n", "🇫🇷"} {
		counted, text := 0, "x"+strings.Repeat(unit, 100_000)+"x"
		s := Splitter{Size: 100, Overlap: 10, Count: func(text string) int { counted += len(text); return (len(text) + 3) / 4 }}
		if s.Split(text); counted > 12*len(text) {
			t.Errorf("%q: each byte was counted %d times", unit, counted/len(text))
		}
	}
}

// Moving these cuts makes every user pay for their corpus again.
func TestCutsAreStable(t *testing.T) {
	for name, want := range map[string][]int{
		"prose":   {0, 164, 126, 441, 411, 675, 638, 709, 686, 953, 929, 1003},
		"words":   {0, 305, 271, 377, 326, 609, 571, 851, 828, 1010},
		"chinese": {0, 44, 36, 96, 88, 120, 113, 164, 157, 203, 196, 218, 210, 261, 255, 279, 272, 334},
	} {
		var ends []int
		for _, c := range splitter(64, 8).Split(styles[name].text(1000)) {
			ends = append(ends, c.Start, c.End)
		}
		if !slices.Equal(ends, want) {
			t.Errorf("%q: %#v,", name, ends)
		}
	}
}

func BenchmarkSplit(b *testing.B) {
	for name, style := range styles {
		for _, size := range []int{4 << 10, 1 << 20} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				s, text := splitter(512, 64), style.text(size)
				s.Count("load")
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					s.Split(text)
				}
			})
		}
	}
}
