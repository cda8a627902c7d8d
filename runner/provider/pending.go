package provider

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// The other dialects, schemas and the batch wire replace this file.

type schemaSupport uint8
type schemaForms struct{}

const (
	strictSchemas schemaSupport = iota + 1
	jsonModeOnly
)

type messageBatches struct{ BatchAPI }
type fileBatches struct{ BatchAPI }

func (c *Client) appendMessages(dst []byte, r *record.Request, d draft) []byte {
	return c.appendChat(dst, r, d)
}
func (c *Client) appendResponses(dst []byte, r *record.Request, d draft) []byte {
	return c.appendChat(dst, r, d)
}
func (c *Client) askOpenAISchema(d draft, _ *record.Request) draft { return d }
func decodeMessages(text []byte) Reply                             { return notAnAnswer(text) }
func decodeResponses(text []byte) Reply                            { return notAnAnswer(text) }
func toChatForm(d draft, _ record.API, _ bool) draft               { return d }
func checkParams(*record.Request, record.API) error                { return nil }
func joinText(value jsontext.Value) string                         { return unquote(value) }
func isSystem(m record.Message) bool                               { return m.Role == "system" }
func partsOf(m record.Message) []jsontext.Value                    { return parseArray(m.Parts) }
