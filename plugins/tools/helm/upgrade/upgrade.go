// Package upgrade renders a chart over what a cluster already has: `lookup` answers from it, and
// what the chart generates at random keeps the values that it has there.
//
// No copy of those values is stored. The chart is rendered a second time with other random
// values, which shows where they are (spans.go), and the same places of the live objects give the
// ones to keep (locate.go). A last render uses those, so all that is made of them agrees (keep.go).
package upgrade

import (
	"maps"
	"reflect"
	"slices"
	"text/template"
)

// Renderer renders the chart with these functions in place of Helm's. With suppose, the APIs that
// do not answer have every kind that the chart may ask about.
type Renderer func(functions template.FuncMap, suppose bool) ([]Object, Texts, error)

// Texts is what a chart renders besides objects, by file. It has no say in which values are kept.
type Texts map[string]string

// Result has either Questions and Drawn, or the rest.
type Result struct {
	Questions []Question `json:"questions,omitempty"`
	Drawn     *Drawn     `json:"drawn,omitempty"`

	Objects []Object `json:"objects,omitempty"`
	Texts   Texts    `json:"-"`
	// The objects that hold generated values.
	Generated []Reference `json:"generated,omitempty"`
	// Those that are left out only because `lookup` found the release's own objects.
	Omitted []Reference `json:"omitted,omitempty"`
	// Those that may depend on an API that does not answer.
	Uncertain []Reference `json:"uncertain,omitempty"`
}

type upgrade struct {
	renderer Renderer
	cluster  *Cluster
	pool     *pool
}

// rendering is the objects of one render, and the random values that went into them.
type rendering struct {
	objects []Object
	texts   Texts
	draws   []draw
}

// Render gives the chart's objects, or what it must first know of the cluster.
func Render(renderer Renderer, cluster *Cluster) (*Result, error) {
	u := upgrade{renderer, cluster, newPool(cluster.Drawn)}
	result, err := u.result()
	// A chart may fail only because a lookup is not answered yet.
	if len(cluster.open) > 0 {
		return &Result{Questions: cluster.open, Drawn: u.pool.export()}, nil
	}
	return result, err
}

func (u *upgrade) result() (*Result, error) {
	fresh, err := u.render(u.cluster.lookup, u.pool.take, false)
	if err == nil && u.pool.dropShifted(fresh.draws) {
		fresh, err = u.render(u.cluster.lookup, u.pool.take, false)
	}
	if err != nil {
		return nil, err
	}
	result := &Result{Uncertain: u.uncertain(fresh)}

	installed := fresh
	if len(u.cluster.foundOwn) > 0 {
		if installed, err = u.render(u.cluster.lookupOthers, u.pool.take, false); err != nil {
			// The chart cannot do without what it found.
			installed, result.Omitted = fresh, u.cluster.foundOwn
		}
		result.Omitted = without(slices.Concat(result.Omitted, references(installed.objects)), references(fresh.objects))
	}
	generated := u.generatedFields(installed)
	checksums := checksumsAmong(generated)

	final, kept, err := u.keep(fresh, checksums)
	if err != nil {
		return nil, err
	}
	objects := final.objects
	if err := u.annotate(objects, slices.Concat(generated, kept)); err != nil {
		return nil, err
	}
	u.settleChecksums(objects, checksums, generated)
	result.Objects, result.Texts = objects, final.texts
	for _, field := range slices.Concat(generated, kept) {
		if !slices.Contains(result.Generated, field.object) {
			result.Generated = append(result.Generated, field.object)
		}
	}
	return result, nil
}

func (u *upgrade) render(lookup lookupFunc, choose chooser, suppose bool) (*rendering, error) {
	drawer := drawer{choose: choose, counts: map[string]int{}}
	functions := drawer.functions()
	functions["lookup"] = lookup
	// Sprig gives these in a map's order, which would differ from run to run.
	functions["keys"], functions["values"] = sortedKeys, valuesByKey
	objects, texts, err := u.renderer(functions, suppose)
	for _, object := range objects {
		object.encodeStringData()
	}
	return &rendering{objects, texts, drawer.draws}, err
}

// generatedFields gives what is random in a first installation. Each field's other text is the same
// in every run, for the same chart and values.
func (u *upgrade) generatedFields(installed *rendering) []field {
	if len(installed.draws) == 0 {
		return nil
	}
	constant, err := u.render(u.cluster.lookupOthers, constantValue, false)
	if err != nil {
		return nil
	}
	return differingFields(installed.objects, constant.objects, u.cluster.live)
}

func (u *upgrade) uncertain(fresh *rendering) (uncertain []Reference) {
	if len(u.cluster.UnknownAPIs) == 0 {
		return nil
	}
	supposed, err := u.render(u.cluster.lookup, u.pool.take, true)
	if err != nil {
		return nil
	}
	rendered := byReference(fresh.objects)
	for _, object := range supposed.objects {
		if !reflect.DeepEqual(object, rendered[object.reference()]) {
			uncertain = append(uncertain, object.reference())
		}
	}
	return uncertain
}

func without(all, unwanted []Reference) []Reference {
	return slices.DeleteFunc(all, func(reference Reference) bool { return slices.Contains(unwanted, reference) })
}

func sortedKeys(dictionaries ...map[string]any) []string {
	keys := []string{}
	for _, dictionary := range dictionaries {
		keys = append(keys, slices.Sorted(maps.Keys(dictionary))...)
	}
	return keys
}

func valuesByKey(dictionary map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dictionary) {
		values = append(values, dictionary[key])
	}
	return values
}
