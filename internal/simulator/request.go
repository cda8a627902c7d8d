package simulator

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A Call is one operation of a provider's API.
type Call string

// The calls that a model answers.
const (
	Chat       Call = "chat"
	Responses  Call = "responses"
	Messages   Call = "messages"
	Embeddings Call = "embeddings"
)

// The other calls. Those on batches stand for both OpenAI's and Anthropic's.
const (
	ListModels   Call = "list models"
	UploadFile   Call = "upload file"
	ListFiles    Call = "list files"
	GetFile      Call = "get file"
	DeleteFile   Call = "delete file"
	CreateBatch  Call = "create batch"
	ListBatches  Call = "list batches"
	GetBatch     Call = "get batch"
	CancelBatch  Call = "cancel batch"
	FetchResults Call = "fetch results"
)

// A Request is what a hook is shown. Hooks must not change it.
type Request struct {
	Call Call
	// HTTP has the method, URL and headers. Its body has been read into Body.
	HTTP *http.Request
	Body []byte
	// InBatch marks one line of a batch, whose Body is that line's own.
	InBatch bool

	// The rest is set for the calls that a model answers.

	Model  string
	System string
	// Prompt is the text of the last user turn.
	Prompt string
	// Inputs are the texts to embed.
	Inputs      []string
	MaxTokens   int
	Schema      jsontext.Value
	InputTokens int

	anthropic bool
	// id is the file or batch that the path names.
	id string
	// digest covers what decides the answer, and nothing that depends on dialect or route.
	digest     uint64
	prefixes   []prefix
	wantsJSON  bool
	dimensions int
	embed      func(string, int) []float32
	base64     bool
}

// texts returns what the ledger bills the request under.
func (r *Request) texts() []string {
	if r.Call == Embeddings {
		return r.Inputs
	}
	return []string{r.Prompt}
}

// A Reply is a script's ruling on one request. Set at most one of Status, Fault and Answer.
type Reply struct {
	// Delay comes first, on top of the usual latency. A line of a batch ignores it.
	Delay time.Duration

	// Status, with Body, is sent as it stands. The request has no effect and is not billed.
	Status int
	Body   string
	// Header is added to the reply, whichever kind it is.
	Header http.Header

	Fault Fault

	// Answer replaces the model's own. It is limited, delayed and billed as usual.
	Answer *Answer
}

// An Answer is what a model says.
type Answer struct {
	Text string
	// Truncated reports that the text was cut at the cap.
	Truncated bool
	// Refused sends the text as a refusal.
	Refused bool
	// OutputTokens is what is billed. Zero means a count of Text.
	OutputTokens int
}
