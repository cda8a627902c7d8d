package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/batchllm/batchllm/io/record"
	"github.com/batchllm/batchllm/runner/provider"
)

// noKey, as the value of --api-key-env, stands for an endpoint that needs none.
const noKey = "none"

type spec = *provider.Spec

// where is what the Where flags say, before the rules for providers and keys are applied.
type where struct {
	provider     spec
	api          record.API
	urls         []string
	keyVariables []string
	headers      []header
}

type header struct {
	name, value string
	// after counts the --base-url flags that stood before it.
	after int
}

func providerNamed(text string) (spec, error) {
	if found, ok := provider.Lookup(text); ok {
		return found, nil
	}
	if hint := suggest(text, "", providerNames()); hint != "" {
		return nil, errors.New("no such provider" + hint)
	}
	return nil, fmt.Errorf("use %s; any other compatible server needs only --base-url", listed(providerNames(), "or"))
}

func providerNames() []string {
	var all []string
	for _, each := range provider.All() {
		all = append(all, each.Name)
	}
	return all
}

func (s *settings) addBaseURL(text string) error {
	if _, err := originOf(text); err != nil {
		return err
	}
	s.where.urls = append(s.where.urls, text)
	return nil
}

func (s *settings) addKeyVariable(text string) error {
	if text == "" {
		return fmt.Errorf("the value is empty; name a variable, or type %s for no key", noKey)
	}
	s.where.keyVariables = append(s.where.keyVariables, text)
	return nil
}

func (s *settings) addHeader(text string) error {
	key, value, found := strings.Cut(text, ":")
	key = strings.TrimSpace(key)
	if !found || key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("use 'NAME: VALUE'")
	}
	if strings.ContainsAny(value, "\r\n") {
		return errors.New("the value holds a line break")
	}
	s.where.headers = append(s.where.headers, header{key, strings.TrimSpace(value), len(s.where.urls)})
	return nil
}

// originOf returns the scheme, host and port of a URL: what must be the same for a secret to be shared.
// Its error does not show the URL, whose password or query may be a key.
func originOf(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("not a URL that starts with http:// or https://, such as http://localhost:8000/v1")
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port), nil
}

func sameOrigin(a, b string) bool {
	first, err := originOf(a)
	second, _ := originOf(b)
	return err == nil && first == second
}

func spansHosts(urls []string) bool {
	return len(urls) > 1 && slices.ContainsFunc(urls, func(address string) bool { return !sameOrigin(address, urls[0]) })
}

// keyVariablesFor gives each address its --api-key-env, by position, or "" where none was given.
func (w where) keyVariablesFor(urls []string) ([]string, error) {
	switch given := len(w.keyVariables); {
	case given == 0:
		return make([]string, len(urls)), nil
	case given == len(urls):
		return w.keyVariables, nil
	case given == 1 && (!spansHosts(urls) || w.keyVariables[0] == noKey):
		return slices.Repeat(w.keyVariables, len(urls)), nil
	case given == 1:
		return nil, fmt.Errorf("a pool that spans hosts never shares one key: give one --api-key-env for each of the %d endpoints, in the same order, and %s for one that needs no key", len(urls), noKey)
	default:
		return nil, fmt.Errorf("--api-key-env pairs with --base-url by position, but there are %d of the one and %d of the other", given, len(w.urls))
	}
}

// headersFor gives each address its headers. Those that stand among the --base-url flags go to the
// one before them. Others go to all the addresses of one host, or across hosts by position.
func (w where) headersFor(urls []string) ([]http.Header, error) {
	all := make([]http.Header, len(urls))
	for i := range all {
		all[i] = http.Header{}
	}
	if len(w.headers) == 0 {
		return all, nil
	}
	interleaved := w.headers[0].after > 0 && w.headers[0].after < len(w.urls)
	if !interleaved && spansHosts(urls) && len(w.headers) != len(urls) {
		return nil, errors.New("a pool that spans hosts never shares a header: put each --header right after the --base-url that gets it, and the endpoints with headers first")
	}
	for i, h := range w.headers {
		receivers := all
		if interleaved {
			receivers = all[h.after-1 : h.after]
		} else if spansHosts(urls) {
			receivers = all[i : i+1]
		}
		for _, receiver := range receivers {
			receiver.Add(h.name, h.value)
		}
	}
	return all, nil
}
