package tokens

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// A visitor is shown each piece of a request that a model reads.
type visitor struct {
	text func(string)
	// json is for tools, schemas and the like, which each provider words in its own way.
	json    func(jsontext.Value)
	picture func(picture)
	// file is for a document or a sound, of size 0 if the request only points to it.
	file func(size int)
}

func walk(request *record.Request, v visitor) {
	v.text(request.Text)
	for i := range request.Messages {
		message := &request.Messages[i]
		v.text(message.Text)
		v.content(message.Parts, 0)
		for _, member := range message.Extra {
			v.json(member.Value)
		}
	}
	for _, param := range request.Params {
		switch kind := param.Value.Kind(); {
		case param.Name == "input" || param.Name == "instructions":
			v.content(param.Value, 0)
		case kind == '{' || kind == '[':
			if param.Name != "metadata" && param.Name != "logit_bias" && param.Name != "stop" {
				v.json(param.Value)
			}
		}
	}
	if request.Schema != nil {
		v.json(request.Schema)
	}
}

// A part is a piece of content in the form of any of the APIs, or a message that holds more.
type part struct {
	Type    string         `json:"type"`
	Text    string         `json:"text"`
	Content jsontext.Value `json:"content"`

	ImageURL imageURL `json:"image_url"`
	Detail   string   `json:"detail"`
	Source   struct {
		Type string `json:"type"`
		Data string `json:"data"`
	} `json:"source"`
	File struct {
		Data string `json:"file_data"`
	} `json:"file"`
	FileData string `json:"file_data"`
}

// An imageURL is an object in the chat API and a string in the Responses API.
type imageURL struct {
	URL    string `json:"url"`
	Detail string `json:"detail"`
}

func (u *imageURL) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		return json.UnmarshalDecode(decoder, &u.URL)
	}
	type object imageURL
	return json.UnmarshalDecode(decoder, (*object)(u))
}

// maxDepth is as deep as any API nests content: a picture in a tool's result in a message.
const maxDepth = 3

func (v visitor) content(content jsontext.Value, depth int) {
	var text string
	var parts []jsontext.Value
	switch kind := content.Kind(); {
	case len(content) == 0 || kind == 'n':
	case kind == '"' && json.Unmarshal(content, &text) == nil:
		v.text(text)
	case kind == '[' && depth < maxDepth && json.Unmarshal(content, &parts) == nil:
		for _, raw := range parts {
			v.part(raw, depth)
		}
	default:
		v.json(content)
	}
}

func (v visitor) part(raw jsontext.Value, depth int) {
	var p part
	if json.Unmarshal(raw, &p) != nil {
		v.json(raw)
		return
	}
	switch p.Type {
	case "text", "input_text", "output_text":
		v.text(p.Text)
	case "image_url", "input_image", "image":
		v.picture(newPicture(p.ImageURL.URL+p.Source.Data, p.ImageURL.Detail+p.Detail))
	case "file", "input_file", "document":
		if p.Source.Type == "text" || p.Source.Type == "content" {
			v.json(raw)
		} else {
			v.file(len(p.File.Data) + len(p.FileData) + len(p.Source.Data))
		}
	case "input_audio":
		v.file(len(raw))
	default:
		if p.Content == nil {
			v.json(raw)
			return
		}
		v.json(raw[:len(raw)-len(p.Content)]) // as many bytes as stand around the content
		v.content(p.Content, depth+1)
	}
}
