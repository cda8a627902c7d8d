package compose

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/batchllm/batchllm/io/record"
)

// A matching says which spellings of a name count when none is exact.
type matching uint8

const (
	exactly matching = iota
	anyCase
	// loosely also ignores spaces, underscores and hyphens.
	loosely
)

// appendFolded spells a name as all the names that match it are spelled.
func (m matching) appendFolded(folded []byte, name string) []byte {
	for _, r := range name {
		if m != loosely || r != '_' && r != '-' && !unicode.IsSpace(r) {
			folded = utf8.AppendRune(folded, unicode.ToLower(r))
		}
	}
	return folded
}

// A nameBuffer keeps the folding of an ordinary name off the heap.
type nameBuffer [48]byte

// find returns the index of the member of exactly that name, else of the only one that matches, else -1.
func (list members) find(name string, how matching) int {
	found := slices.IndexFunc(list, func(m member) bool { return string(m.name) == name })
	if found >= 0 || how == exactly {
		return found
	}
	var wantedBuffer, buffer nameBuffer
	wanted := how.appendFolded(wantedBuffer[:0], name)
	for i := range list {
		if bytes.Equal(how.appendFolded(buffer[:0], string(list[i].name)), wanted) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

// match returns the value that find points to, or nil.
func (list members) match(name string, how matching) jsontext.Value {
	if index := list.find(name, how); index >= 0 {
		return list[index].value
	}
	return nil
}

// A scope is a value with its members, in which names are looked up.
type scope struct {
	value   jsontext.Value
	members members
}

func newScope(value jsontext.Value) scope { return scope{value, appendMembers(nil, value)} }

// step finds the member that a path begins with, and returns the rest of the path.
// A name may itself hold dots, so the longest one that fits is taken.
func (s scope) step(path string, how matching) (index int, rest string) {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		if s.value.Kind() == '{' {
			index = s.members.find(path[:end], how)
		} else if n, err := strconv.Atoi(path[:end]); err == nil && n < len(s.members) {
			index = n
		} else {
			continue
		}
		if index >= 0 {
			return index, strings.TrimPrefix(path[end:], ".")
		}
	}
	return -1, path
}

// follow returns the value at a path. If there is none, it returns how far it got and what was left.
func (s scope) follow(path string, how matching) (value jsontext.Value, reached scope, left string) {
	for {
		index, rest := s.step(path, how)
		switch {
		case index < 0:
			return nil, s, path
		case rest == "":
			return s.members[index].value, s, ""
		}
		s, path = newScope(s.members[index].value), rest
	}
}

// without returns the scope's value less what is at a path. An item of a list becomes null.
func (s scope) without(path string, how matching) jsontext.Value {
	index, rest := s.step(path, how)
	if index < 0 {
		return s.value
	}
	kept := slices.Clone(s.members)
	switch {
	case rest != "":
		kept[index].value = newScope(kept[index].value).without(rest, how)
	case s.value.Kind() == '[':
		kept[index].value = null
	default:
		kept = slices.Delete(kept, index, index+1)
	}
	return kept.encode(s.value.Kind())
}

// A reference is a field that the job names. It remembers whether any row had it.
type reference struct {
	flag, path string

	found  atomic.Bool
	mutex  sync.Mutex
	missed bool
	// others are the fields of the rows that lacked it.
	others []string
}

// refer returns nil for an empty name. It reads turns[0] as turns.0.
func (c *Composer) refer(flag, name string) *reference {
	if name == "" {
		return nil
	}
	if !c.options.Table && strings.Contains(name, "[") {
		name = strings.TrimPrefix(regexp.MustCompile(`\.?\[(\d+)\]`).ReplaceAllString(name, ".$1"), ".")
	}
	r := &reference{flag: flag, path: name}
	c.references = append(c.references, r)
	return r
}

// in looks through scopes from the last to the first, and returns the index of the one that had the field.
func (r *reference) in(scopes []scope, how matching) (jsontext.Value, int, *record.Failure) {
	var names []string
	for depth, s := range slices.Backward(scopes) {
		value, reached, left := s.follow(r.path, how)
		// A row that is a bare string is its own text.
		if r.path == "." || depth == 0 && s.value.Kind() == '"' && (r.path == "text" || r.path == "prompt") {
			value = s.value
		}
		if value != nil {
			if !r.found.Load() {
				r.found.Store(true)
			}
			return value, depth, nil
		}
		names = append(names, reached.paths(strings.TrimSuffix(r.path, left))...)
		if left != r.path {
			names = append(names, s.paths("")...)
			break
		}
	}
	r.miss(names)
	return nil, 0, fail(record.MissingField, "no %q field for %s (found %s)", r.path, r.flag, listNames(names))
}

// paths lists the first members of a scope as they would be named in a flag.
func (s scope) paths(prefix string) []string {
	if s.value.Kind() == '"' && prefix == "" {
		return []string{"text"}
	}
	paths := s.members[:min(len(s.members), mostNames+1)].names()
	for i := range paths {
		if s.value.Kind() == '[' {
			paths[i] = strconv.Itoa(i)
		}
		paths[i] = prefix + paths[i]
	}
	return paths
}

func (r *reference) miss(names []string) {
	if r.found.Load() {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.missed = true
	for _, name := range names {
		if len(r.others) <= mostNames && !slices.Contains(r.others, name) {
			r.others = append(r.others, name)
		}
	}
}
