package provider

import (
	"bytes"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/internal/human"
	"github.com/batchllm/batchllm/io/record"
)

const (
	redacted       = "[redacted]"
	longestMessage = 1000
	longestID      = 200
)

// secrets are the texts that must not be passed on, longest first. Fewer are taken out of an
// answer than out of a message, since a dummy key such as "ollama" is also a word that a model may write.
type secrets struct {
	inMessages, inAnswers []string
}

func findSecrets(config Config, base *url.URL) secrets {
	var s secrets
	s.add(config.Key, true)
	if base.User != nil {
		password, hasPassword := base.User.Password()
		s.add(password, true)
		s.add(base.User.Username(), !hasPassword)
		s.add(basicToken(base.User), true)
	}
	for _, named := range []map[string][]string{config.Header, base.Query()} {
		for name, values := range named {
			s.addNamed(strings.ToLower(name), values)
		}
	}
	for pair := range strings.SplitSeq(base.RawQuery, "&") {
		if name, value, hasValue := strings.Cut(pair, "="); hasValue {
			s.addNamed(strings.ToLower(name), []string{value})
		} else {
			s.add(name, false)
		}
	}
	for _, list := range []*[]string{&s.inMessages, &s.inAnswers} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
		slices.SortStableFunc(*list, func(a, b string) int { return len(b) - len(a) })
	}
	return s
}

func (s *secrets) addNamed(name string, values []string) {
	switch name {
	case "accept", "content-type", "user-agent", "host", "http-referer", "x-title", "api-version", "anthropic-version", "anthropic-beta":
		return
	}
	credential := containsAny(name, "key", "token", "auth", "secret", "cookie", "sig", "pass")
	for _, value := range values {
		s.add(strings.TrimSpace(value), credential)
		if scheme, token, found := strings.Cut(strings.TrimSpace(value), " "); found && (credential || strings.EqualFold(scheme, "bearer")) {
			s.add(strings.TrimSpace(token), true)
		}
	}
}

func (s *secrets) add(value string, credential bool) {
	quoted := quote(value)
	forms := []string{value, url.QueryEscape(value), string(quoted[1 : len(quoted)-1]), strings.ReplaceAll(value, "/", `\/`)}
	mixed := strings.ContainsFunc(value, unicode.IsLetter) && strings.ContainsFunc(value, unicode.IsDigit)
	word := !strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(value) >= 8 || len(value) >= 4 && (credential || mixed) {
		s.inMessages = append(s.inMessages, forms...)
	}
	if credential && len(value) >= 6 && !word || len(value) >= 8 && mixed || len(value) >= 12 && !strings.Contains(value, " ") {
		s.inAnswers = append(s.inAnswers, forms...)
	}
}

func redact(text string, secrets []string) string {
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, redacted)
	}
	return text
}

func (s secrets) fromAnswer(text string) string { return redact(text, s.inAnswers) }

// fromMessage clips after it redacts, or it could leave half a key.
func (s secrets) fromMessage(text string, longest int) string {
	return human.Clip(strings.ToValidUTF8(redact(text, s.inMessages), "\uFFFD"), longest)
}

// scrub makes all of a reply's text safe to store.
func (s secrets) scrub(reply *Reply) {
	s.scrubFailure(reply.Failure)
	for i := range reply.Answers {
		answer := &reply.Answers[i]
		s.scrubFailure(answer.Error)
		for _, text := range [...]*string{&answer.Text, &answer.Reasoning, &answer.FinishReason, &answer.Model} {
			*text = s.fromAnswer(*text)
		}
		for _, value := range [...]*jsontext.Value{&answer.ToolCalls, &answer.Logprobs, &answer.Choices, &answer.Body} {
			if *value != nil {
				*value = s.fromJSON(*value)
			}
		}
	}
}

func (s secrets) scrubFailure(failure *record.Failure) {
	if failure != nil {
		failure.Message = s.fromMessage(failure.Message, longestMessage)
	}
}

// fromJSON returns a value on one line, in valid UTF-8, with no secret in any string.
func (s secrets) fromJSON(value jsontext.Value) jsontext.Value {
	// Formatting also undoes needless escapes, behind which a secret could hide.
	compact, err := jsontext.AppendFormat(make([]byte, 0, len(value)), value,
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(false), jsontext.PreserveRawStrings(false))
	if err == nil && slices.ContainsFunc(s.inAnswers, func(secret string) bool { return bytes.Contains(compact, []byte(secret)) }) {
		compact, err = s.redactStrings(compact)
	}
	if err != nil { // it repeats a name, so it can be kept only as text
		return quote(s.fromAnswer(string(value)))
	}
	return compact
}

func (s secrets) redactStrings(value []byte) ([]byte, error) {
	var clean bytes.Buffer
	decoder, encoder := jsontext.NewDecoder(bytes.NewBuffer(value)), jsontext.NewEncoder(&clean)
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(clean.Bytes()), nil
		}
		if err != nil {
			return nil, err
		}
		if token.Kind() == '"' {
			token = jsontext.String(s.fromAnswer(token.String()))
		}
		if err := encoder.WriteToken(token); err != nil {
			return nil, err
		}
	}
}
