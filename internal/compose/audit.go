package compose

import (
	"fmt"
	"slices"
	"sync"
)

// Audit, called after every row was read, reports a field that the job names and no row had.
func (c *Composer) Audit() error {
	for _, r := range c.references {
		if err := r.audit(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reference) audit() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.missed || r.found.Load() {
		return nil
	}
	hint := ""
	if r.flag == "--template" || r.flag == "--system" {
		hint = "; to send the braces as text, write " + literalBraces + " for {{"
	}
	return fmt.Errorf("no row has the field %q that %s names (found %s)%s", r.path, r.flag, listNames(r.others), hint)
}

// Notes, called after every row was read, returns sentences to announce.
func (c *Composer) Notes() []string {
	c.notes.mutex.RLock()
	defer c.notes.mutex.RUnlock()
	var sentences []string
	for n := range c.notes.seen {
		sentences = append(sentences, fmt.Sprintf(n.format, n.field))
	}
	slices.Sort(sentences)
	return sentences
}

// Each note is about one field.
const (
	noteNotSent = "Some rows set %q, which is left out: batchllm waits for whole answers."
	noteIsData  = "The field %q is data, so it is not sent; docs/rows.md says which fields are."
	noteEmpty   = "The field %q is empty in some rows, which are sent with nothing in its place."

	noteSystemIsData = "The field %q is data, so it is not sent. To make it the system prompt, add --system '{{%[1]s}}'."
	noteConversation = `The field %q holds a conversation, which is sent as JSON in one message. To send its turns, call it "messages" and drop --field.`
	noteEndsInAnswer = "Some conversations end with a turn of the %q, which is sent too. If that is the expected answer, move it out of the messages."
	noteFailedInCSV  = "The column %q says that an earlier job failed on some rows, which are sent all the same. From that job's JSONL, they would be passed on unsent."
)

type note struct{ format, field string }

type notes struct {
	mutex sync.RWMutex
	seen  map[note]bool
}

func (n *notes) add(format, field string) {
	const most = 10
	n.mutex.RLock()
	known := n.seen[note{format, field}] || len(n.seen) >= most
	n.mutex.RUnlock()
	if known {
		return
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.seen == nil {
		n.seen = map[note]bool{}
	}
	n.seen[note{format, field}] = true
}
