package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/batchllm/batchllm/internal/identity"
	"github.com/batchllm/batchllm/internal/packed"
	"github.com/batchllm/batchllm/io/record"
)

// An Item says which request an answer belongs to.
type Item struct {
	Key         record.Key
	Fingerprint identity.Fingerprint
	// Copy counts the equal requests that came before it in its input.
	Copy int
}

const fixedItemSize = 2*len(record.Key{}) + 4*len(identity.Facets)

func (i *Item) appendTo(dst []byte) []byte {
	dst = append(append(dst, i.Key[:]...), i.Fingerprint.Text[:]...)
	for _, setting := range i.Fingerprint.Settings {
		dst = binary.LittleEndian.AppendUint32(dst, setting)
	}
	return packed.AppendInt(dst, i.Copy)
}

func (i *Item) read(reader *packed.Reader) {
	fixed := reader.Take(fixedItemSize)
	if fixed == nil {
		return
	}
	fixed = fixed[copy(i.Key[:], fixed):]
	fixed = fixed[copy(i.Fingerprint.Text[:], fixed):]
	for at := range i.Fingerprint.Settings {
		i.Fingerprint.Settings[at] = binary.LittleEndian.Uint32(fixed[4*at:])
	}
	i.Copy = reader.Int()
}

// An Origin stands for an endpoint. It is a hash, so that no answer depends on another record.
type Origin [8]byte

// OriginOf returns the Origin of an endpoint's address.
func OriginOf(address string) Origin {
	sum := sha256.Sum256([]byte(address))
	return Origin(sum[:])
}

// A Place is where one answer is stored.
type Place struct {
	Offset int64
	Size   uint32
}

// An Entry is the part of a stored answer that decides whether it can be used again, and what it cost.
type Entry struct {
	Item
	Place  Place
	Origin Origin
	Status record.Status
	Route  record.Route
	Billed bool
	// Interim marks a failure after which another try was due.
	Interim  bool
	Attempts int
	CostUSD  float64
	Usage    record.Usage

	priced            bool
	latency, unixTime int64
}

// An answer's flags: two bits each of status and route, then these.
const (
	flagBilled = 1 << (4 + iota)
	flagPriced
	flagInterim
)

var (
	statuses = [4]record.Status{record.Error, record.OK, record.Truncated}
	routes   = [4]record.Route{"", record.Live, record.Batch}
)

func flagIf(set bool, flag int) int {
	if set {
		return flag
	}
	return 0
}

// Answer adds an item's answer, and returns its place among these records.
func (r *Records) Answer(item *Item, origin Origin, answer *record.Answer, interim bool) Place {
	start := len(r.data)
	data := append(item.appendTo(beginFrame(r.data, kindAnswer)), origin[:]...)
	data = packed.AppendInt(data, slices.Index(statuses[:], answer.Status)|slices.Index(routes[:], answer.Route)<<2|
		flagIf(answer.Billed, flagBilled)|flagIf(answer.Priced, flagPriced)|flagIf(interim, flagInterim))
	data = packed.AppendInt(data, answer.Attempts)
	data = packed.AppendInt(data, answer.Latency.Milliseconds())
	data = packed.AppendInt(data, answer.AnsweredAt.Unix())
	data = packed.AppendFloat(data, answer.CostUSD)
	for _, count := range counts(&answer.Usage) {
		data = packed.AppendInt(data, *count)
	}
	for _, text := range texts(answer) {
		data = packed.AppendText(data, *text)
	}
	for _, value := range values(answer) {
		data = packed.AppendText(data, *value)
	}
	data = appendVector(data, answer.Embedding)
	if failure := answer.Error; failure != nil {
		data = packed.AppendInt(packed.AppendText(data, failure.Kind), failure.HTTPStatus)
		data = packed.AppendText(packed.AppendText(data, failure.Message), failure.RequestID)
	}
	r.data = data
	sealFrame(data[start:])
	return Place{int64(start), uint32(len(data) - start)}
}

// counts, texts and values list an answer's fields in their stored order.
func counts(u *record.Usage) [6]*int {
	return [...]*int{&u.InputTokens, &u.CachedTokens, &u.CacheWriteTokens, &u.HourWriteTokens, &u.OutputTokens, &u.ReasoningTokens}
}

func texts(a *record.Answer) [5]*string {
	return [...]*string{&a.Text, &a.Reasoning, &a.FinishReason, &a.Model, &a.RequestID}
}

func values(a *record.Answer) [5]*[]byte {
	return [...]*[]byte{(*[]byte)(&a.Value), (*[]byte)(&a.ToolCalls), (*[]byte)(&a.Logprobs), (*[]byte)(&a.Choices), (*[]byte)(&a.Body)}
}

func appendVector(dst []byte, vector []float32) []byte {
	size := 4 * len(vector)
	dst = slices.Grow(packed.AppendInt(dst, size), size)
	room := dst[len(dst) : len(dst)+size]
	for at, component := range vector {
		binary.LittleEndian.PutUint32(room[4*at:], math.Float32bits(component))
	}
	return dst[:len(dst)+size]
}

func (e *Entry) read(reader *packed.Reader) {
	e.Item.read(reader)
	copy(e.Origin[:], reader.Take(len(e.Origin)))
	flags := reader.Int()
	e.Status, e.Route = statuses[flags&3], routes[flags>>2&3]
	e.Billed, e.priced, e.Interim = flags&flagBilled != 0, flags&flagPriced != 0, flags&flagInterim != 0
	e.Attempts, e.latency, e.unixTime, e.CostUSD = reader.Int(), reader.Int64(), reader.Int64(), reader.Float()
	for _, count := range counts(&e.Usage) {
		*count = reader.Int()
	}
}

// Entries visits every stored answer, oldest first. An entry is valid only during its visit.
func (j *Journal) Entries(visit func(*Entry)) error {
	var entry Entry
	_, err := scan(j.file, j.Size(), func(offset int64, f frame) error {
		if f.kind() != kindAnswer {
			return nil
		}
		reader := packed.Reader{Rest: f.payload()}
		entry.read(&reader)
		entry.Place = Place{offset, uint32(len(f))}
		if reader.Err == nil {
			visit(&entry)
		}
		return reader.Err
	})
	return err
}

// decodeAnswer reads an answer's payload. Its vector takes the memory of the one given.
func decodeAnswer(payload []byte, vector []float32, answer *record.Answer) error {
	reader := packed.Reader{Rest: payload}
	var entry Entry
	entry.read(&reader)
	*answer = record.Answer{
		Status: entry.Status, Route: entry.Route, Billed: entry.Billed, Priced: entry.priced, Attempts: entry.Attempts,
		Latency: time.Duration(entry.latency) * time.Millisecond, AnsweredAt: time.Unix(entry.unixTime, 0).UTC(),
		CostUSD: entry.CostUSD, Usage: entry.Usage,
	}
	for _, text := range texts(answer) {
		*text = reader.Text()
	}
	for _, value := range values(answer) {
		*value = reader.Bytes()
	}
	if stored := reader.Bytes(); stored != nil {
		vector = slices.Grow(vector[:0], len(stored)/4)[:len(stored)/4]
		for at := range vector {
			vector[at] = math.Float32frombits(binary.LittleEndian.Uint32(stored[4*at:]))
		}
		answer.Embedding = vector
	}
	if len(reader.Rest) > 0 {
		answer.Error = &record.Failure{
			Kind: record.FailureKind(reader.Text()), HTTPStatus: reader.Int(), Message: reader.Text(), RequestID: reader.Text(),
		}
	}
	return reader.Err
}
