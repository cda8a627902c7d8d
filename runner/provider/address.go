package provider

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// parseBase returns the URL to which a dialect's path is added. Its errors never quote the
// text, which may hold a password.
func parseBase(spec *Spec, text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == "" {
		text = spec.BaseURL
	}
	if text == "" {
		return nil, fmt.Errorf("%s needs your resource's address: set %s or --base-url", spec.Name, spec.URLVariable)
	}
	base, err := url.Parse(text)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" {
		return nil, errors.New("the base URL is not valid: it should look like https://example.com/v1 or http://localhost:8000/v1")
	}
	if port, err := strconv.Atoi(base.Port()); base.Port() != "" && (err != nil || port > 65535) {
		return nil, errors.New("the base URL is not valid: its port is over 65535")
	}
	if _, err := url.ParseQuery(base.RawQuery); err != nil || strings.Contains(base.RawQuery, " ") {
		return nil, errors.New("the base URL is not valid: its query needs percent-encoding")
	}
	base.Host = strings.TrimSuffix(strings.ToLower(base.Host), map[string]string{"http": ":80", "https": ":443"}[base.Scheme])
	base.Path, base.Fragment = basePath(spec, base.Path), ""
	return base, nil
}

// basePath mends the paths that people paste: a whole endpoint, or a bare host.
func basePath(spec *Spec, path string) string {
	path = strings.TrimRight(path, "/")
	for _, endpoint := range []string{chatPath, responsesPath, messagesPath, embeddingsPath} {
		path = strings.TrimSuffix(path, endpoint)
	}
	switch {
	case spec.Name == azure && (path == "" || path == "/openai"):
		return "/openai/v1"
	case spec.Name == anthropic:
		return strings.TrimSuffix(path, "/v1") + "/v1"
	case spec.SelfHosted && path == "":
		return "/v1"
	}
	return path
}

// hostedAt finds the hosted provider whose servers are at an address, whatever name it was given.
func hostedAt(base *url.URL) (*Spec, bool) {
	host := base.Hostname()
	for _, domain := range []string{".openai.azure.com", ".cognitiveservices.azure.com"} {
		if strings.HasSuffix(host, domain) {
			return Lookup(azure)
		}
	}
	return find(func(spec *Spec) bool {
		own, err := url.Parse(spec.BaseURL)
		return err == nil && !spec.SelfHosted && (own.Host == base.Host || strings.HasSuffix(base.Host, "."+own.Host))
	})
}

// at returns the URL of a path under the base, with the base's query.
func (c *Client) at(path string) *url.URL {
	target := *c.base
	target.Path += path
	if target.RawPath != "" {
		target.RawPath = strings.TrimRight(target.RawPath, "/") + path
	}
	return &target
}

// atResource is at for what belongs to a whole account. In Azure's older form the base
// names one deployment, and such things lie above it.
func (c *Client) atResource(path string) *url.URL {
	target := c.at(path)
	if resource, _, found := strings.Cut(c.base.Path, "/openai/deployments/"); found {
		target.Path = resource + "/openai" + path
	}
	return target
}

func withQuery(target *url.URL, query url.Values) *url.URL {
	target.RawQuery = strings.TrimPrefix(target.RawQuery+"&"+query.Encode(), "&")
	return target
}

// public leaves out the parts of a URL that may be secret.
func public(target *url.URL) string {
	return target.Scheme + "://" + target.Host + target.EscapedPath()
}
