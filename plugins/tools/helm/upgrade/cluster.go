package upgrade

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// Cluster is what the plugin has told of the destination so far.
type Cluster struct {
	// Keeps the runs for one release apart from another's in the host's cache, or the two would
	// share their passwords.
	Release     string   `json:"release"`
	UnknownAPIs []string `json:"unknownApis"`
	Answers     []Answer `json:"answers"`
	Drawn       *Drawn   `json:"drawn"`

	open     []Question
	foundOwn []Reference
}

// Question asks for an object, or with no name for a list.
type Question struct {
	Reference
	// Whether the chart renders the object. Otherwise it has called `lookup`.
	Rendered bool `json:"rendered"`
}

// Answer has what was found, apart by whether it belongs to the release.
type Answer struct {
	Question Question `json:"question"`
	Own      []Object `json:"own"`
	Others   []Object `json:"others"`
}

type lookupFunc func(apiVersion, kind, namespace, name string) map[string]any

// answer is empty for a question that is still open.
func (c *Cluster) answer(question Question) Answer {
	if index := slices.IndexFunc(c.Answers, func(answer Answer) bool { return answer.Question == question }); index >= 0 {
		return c.Answers[index]
	}
	if !slices.Contains(c.open, question) {
		c.open = append(c.open, question)
	}
	return Answer{Question: question}
}

// live gives a rendered object as it is on the cluster, or nil.
func (c *Cluster) live(reference Reference) Object {
	if reference.Name == "" {
		return nil
	}
	answer := c.answer(Question{reference, true})
	if found := slices.Concat(answer.Own, answer.Others); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (c *Cluster) lookup(apiVersion, kind, namespace, name string) map[string]any {
	answer := c.answer(Question{Reference: Reference{apiVersion, kind, namespace, name}})
	c.foundOwn = append(c.foundOwn, without(references(answer.Own), c.foundOwn)...)
	return asHelmGives(answer.Question, slices.Concat(answer.Own, answer.Others))
}

// lookupOthers answers as the cluster did before the release was first installed.
func (c *Cluster) lookupOthers(apiVersion, kind, namespace, name string) map[string]any {
	answer := c.answer(Question{Reference: Reference{apiVersion, kind, namespace, name}})
	return asHelmGives(answer.Question, answer.Others)
}

// asHelmGives copies the objects, since a template may change them.
func asHelmGives(question Question, found []Object) map[string]any {
	if question.Name != "" {
		if len(found) == 0 {
			return map[string]any{}
		}
		return copyOf(found[0])
	}
	items := []any{}
	for _, object := range found {
		items = append(items, copyOf(object))
	}
	return map[string]any{"apiVersion": question.APIVersion, "kind": question.Kind + "List", "items": items}
}

func copyOf(object Object) map[string]any { return runtime.DeepCopyJSON(object) }
