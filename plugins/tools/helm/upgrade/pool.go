package upgrade

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// Drawn carries new values from one run to the next, so that an object that a sync writes late gets
// the same as one that it wrote early. It is a Secret, which the host keeps out of recordings.
type Drawn struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Data       map[string][]byte `json:"data"`
}

// pool makes each new value once.
type pool struct{ values map[string][]byte }

var sprigFunctions = sprig.GenericFuncMap()

func newPool(earlier *Drawn) *pool {
	p := &pool{map[string][]byte{}}
	if earlier != nil {
		maps.Copy(p.values, earlier.Data)
	}
	return p
}

func place(signature string, ordinal int) string { return fmt.Sprintf("%s.%d", signature, ordinal) }

func (p *pool) take(_ int, d draw) (value, error) {
	name := place(d.signature, d.ordinal)
	if text, found := p.values[name]; found {
		return value{string(text), string(p.values[name+".key"])}, nil
	}
	made, err := callSprig(d.function, d.arguments...)
	if err != nil {
		return made, err
	}
	p.values[name] = []byte(made.text)
	if made.key != "" {
		p.values[name+".key"] = []byte(made.key)
	}
	return made, nil
}

// dropShifted says whether it forgot any values. Once `lookup` finds one password the chart draws
// one fewer, and the next would get the value of the first.
func (p *pool) dropShifted(draws []draw) (dropped bool) {
	counts := map[string]int{}
	for _, d := range draws {
		if d.function != "now" {
			counts[d.signature]++
		}
	}
	for signature, count := range counts {
		if _, hasMore := p.values[place(signature, count)]; hasMore {
			maps.DeleteFunc(p.values, func(name string, _ []byte) bool { return strings.HasPrefix(name, signature) })
			dropped = true
		}
	}
	return dropped
}

func (p *pool) export() *Drawn {
	data := maps.Clone(p.values)
	// Their names are digests of what may be a guessable password.
	maps.DeleteFunc(data, func(name string, _ []byte) bool {
		function, _, _ := strings.Cut(name, "-")
		return protectsItsArgument(function) || function == "shuffle"
	})
	return &Drawn{"v1", "Secret", data}
}

func callSprig(function string, arguments ...any) (value, error) {
	results, err := call(function, arguments...)
	if err != nil {
		return value{}, err
	}
	if instant, isTime := results.Interface().(time.Time); isTime {
		return value{text: instant.Format(time.RFC3339Nano)}, nil
	}
	if results.Kind() == reflect.Struct {
		return value{results.FieldByName("Cert").String(), results.FieldByName("Key").String()}, nil
	}
	return value{text: fmt.Sprint(results.Interface())}, nil
}

// call uses reflection because Sprig does not export its type of certificate.
func call(function string, arguments ...any) (result reflect.Value, err error) {
	values := make([]reflect.Value, len(arguments))
	for i, argument := range arguments {
		values[i] = reflect.ValueOf(argument)
		if ca, isCertificate := argument.(Certificate); isCertificate {
			encode := base64.StdEncoding.EncodeToString
			if values[i], err = call("buildCustomCert", encode([]byte(ca.Cert)), encode([]byte(ca.Key))); err != nil {
				return result, err
			}
		}
	}
	results := reflect.ValueOf(sprigFunctions[function]).Call(values)
	if len(results) > 1 {
		err, _ = results[1].Interface().(error)
	}
	return results[0], err
}
