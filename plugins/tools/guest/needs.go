package guest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
)

// Need is a remote source that the plugin must mount.
type Need struct {
	Kind     string `json:"kind"`
	URL      string `json:"url,omitempty"`
	Chart    string `json:"chart,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Template says how to render a chart, for the kind "helm".
	Template JSON `json:"template,omitempty"`
}

// JSON is JSON text. Unlike json.RawMessage, it can be compared.
type JSON string

func (j JSON) MarshalJSON() ([]byte, error) { return []byte(j), nil }

// Mount is where the tool looks for the source.
func (n Need) Mount() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", n))
	return fmt.Sprintf("%s/%x", needsFolder, digest[:8])
}

func (n Need) line() []byte {
	// Marshalling strings and valid JSON cannot fail.
	line, _ := json.Marshal(struct {
		Need
		Mount string `json:"mount"`
	}{n, n.Mount()})
	return line
}

// Needs is the error that asks the plugin for sources.
type Needs []Need

func (n Needs) Error() string { return fmt.Sprintf("%d sources are not mounted", len(n)) }

// Require says whether a source is mounted, and records it if it is not.
func (n *Needs) Require(need Need) bool {
	if KindOf(need.Mount()) != Absent {
		return true
	}
	if !slices.Contains(*n, need) {
		*n = append(*n, need)
	}
	return false
}

// Err is nil if everything required was mounted.
func (n Needs) Err() error {
	if len(n) == 0 {
		return nil
	}
	return n
}
