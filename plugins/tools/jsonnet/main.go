// The jsonnet tool: evaluates one file to Kubernetes objects. docs/tools.md has its arguments.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-jsonnet"

	"wasmop.dev/tools/guest"
)

type arguments struct {
	Path      string          `json:"path"`
	File      string          `json:"file"`
	ExtVars   []variable      `json:"extVars"`
	TLAs      []variable      `json:"tlas"`
	Libs      []string        `json:"libs"`
	Variables guest.Variables `json:"variables"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Code  bool   `json:"code"`
}

func init() { guest.Serve(evaluate) }

func main() {}

func evaluate(arguments *arguments) ([]byte, error) {
	folder, err := guest.RootFolder(arguments.Path)
	if err != nil {
		return nil, err
	}
	if arguments.File == "" {
		return nil, errors.New("arguments: file is required, such as main.jsonnet")
	}
	importer, err := newImporter(folder, arguments.Libs)
	if err != nil {
		return nil, err
	}
	vm := jsonnet.MakeVM()
	vm.Importer(importer)
	vm.SetTraceOut(io.Discard)
	bind(arguments.ExtVars, arguments.Variables, vm.ExtVar, vm.ExtCode)
	bind(arguments.TLAs, arguments.Variables, vm.TLAVar, vm.TLACode)

	program, _, err := vm.ImportAST(folder+"/", arguments.File)
	if err != nil {
		return nil, inOneLine(err)
	}
	text, err := vm.Evaluate(program)
	if err != nil {
		return nil, inOneLine(err)
	}
	return objects([]byte(text))
}

func bind(list []variable, environment guest.Variables, asText, asCode func(name, value string)) {
	for _, variable := range list {
		if value := environment.Expand(variable.Value); variable.Code {
			asCode(variable.Name, value)
		} else {
			asText(variable.Name, value)
		}
	}
}

// objects takes one object or an array of them. A null is what `if` gives without an `else`.
func objects(result []byte) ([]byte, error) {
	var items []json.RawMessage
	if json.Unmarshal(result, &items) != nil {
		items = []json.RawMessage{result}
	}
	found := []json.RawMessage{}
	for _, item := range items {
		switch item[0] {
		case '{':
			found = append(found, item)
		case '[':
			return nil, errors.New("the result has an array in an array; join them with std.flattenArrays")
		case 'n':
		default:
			return nil, fmt.Errorf("the result must be an object or an array of objects, and has a %s", scalar(item))
		}
	}
	return json.Marshal(found)
}

func scalar(text []byte) string {
	switch text[0] {
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	}
	return "number"
}
