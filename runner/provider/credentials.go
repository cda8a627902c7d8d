package provider

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/batchllm/batchllm/io/record"
)

// anthropicVersion is the newest version that still takes temperature, top_p and top_k.
const anthropicVersion = "2023-06-01"

// requestHeader returns the headers of every request.
func (c *Client) requestHeader(config Config) (http.Header, error) {
	header := http.Header{
		"Accept":       {"application/json"},
		"Content-Type": {"application/json"},
		"User-Agent":   {"batchllm"},
	}
	if c.spec.serves(record.MessagesAPI) {
		header.Set("Anthropic-Version", anthropicVersion)
	}
	if strings.ContainsFunc(config.Key, unicode.IsControl) {
		return nil, errors.New("the key holds a line break or another control character; check the variable that it came from")
	}
	if config.Key != "" {
		c.setKey(header, config.Key)
	}
	if c.base.User != nil && (config.Key == "" || c.spec.keyHeader != "") {
		header.Set("Authorization", "Basic "+basicToken(c.base.User))
	}
	given := http.Header{}
	for name, values := range config.Header {
		if err := checkHeader(name, values); err != nil {
			return nil, err
		}
		name = http.CanonicalHeaderKey(name)
		given[name] = append(given[name], values...)
		header[name] = given[name]
	}
	return header, nil
}

func (c *Client) setKey(header http.Header, key string) {
	isAnthropic := c.spec.Name == anthropic
	// Anthropic takes its API keys in a header of its own, and other tokens as bearers.
	// Relays that speak its dialect read one or the other.
	if c.spec.keyHeader == "" || isAnthropic && (!c.official || strings.HasPrefix(key, "sk-ant-oat")) {
		header.Set("Authorization", "Bearer "+key)
		if !isAnthropic || c.official {
			return
		}
	}
	header.Set(c.spec.keyHeader, key)
}

func basicToken(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// checkHeader quotes a name only once it is known to be one, since a mistyped header may be all key.
func checkHeader(name string, values []string) error {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }) {
		return errors.New("a header's name is not valid; write --header 'Name: value'")
	}
	if slices.ContainsFunc(values, func(value string) bool {
		return strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' })
	}) {
		return fmt.Errorf("the value of header %s holds a line break or another control character", name)
	}
	switch http.CanonicalHeaderKey(name) {
	case "Idempotency-Key", "X-Idempotency-Key":
		// It would also make net/http resend a request that may have been billed.
		return fmt.Errorf("header %s would be the same for every row, so the server could give them all one answer; leave it out", name)
	case "Content-Length", "Transfer-Encoding", "Connection", "Accept-Encoding", "Content-Encoding":
		return fmt.Errorf("header %s is set by batchllm itself; leave it out", name)
	}
	return nil
}
