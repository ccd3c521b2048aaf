package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"wasmop.dev/tools/guest"
)

// The libraries' messages that quote a value, which may be a password.
var quotations = []guest.Rewording{
	guest.Reword(`(?m)(- at '[^']*': )'.*' (does not match pattern )`, "${1}the value $2"),
	guest.Reword(`(?m)(- at '[^']*': ).* (is not valid [\w-]+): .*$`, "${1}the value $2"),
	guest.Reword(`(?m)(- at '[^']*': value i[sf] not (?:'\w+' encoded|of mediatype '[^']*')): .*$`, "$1"),
	guest.Reword(`(?m)(- at '[^']*': (?:m..imum|exclusiveM..imum|multipleOf): )got [^ ]+, `, "$1"),
	guest.Reword(`(?s)(range can't iterate over) .*`, "$1 the value"),
	// What `tpl` is given is a value, and so is each word of it that the parser names.
	guest.Reword(`(?s)cannot parse template ".*`, `the text is not a valid template; write a literal {{ as {{ "{{" }}`),
	guest.Reword(`(error during tpl function execution) for "(?:[^"\\]|\\.)*"`, "$1"),
	guest.Reword(`(?s)(executing "gotpl") at <[.$]?(?:[a-z_][^ >]*|\w*)>:.*`, "$1: the text names a field that is not there"),
}

// A shorter value is too likely to be an ordinary word of the message.
const shortestHidden = 6

// withoutValues has an error name the keys of the values that it quotes.
func withoutValues(err error, loaded *chart.Chart, values map[string]any) error {
	if err == nil {
		return nil
	}
	message := guest.Reworded(err.Error(), quotations)
	message = withKeys(message, "", values)
	visit(loaded, func(each *chart.Chart) { message = withKeys(message, "", each.Values) })
	return errors.New(message)
}

func withKeys(message, key string, value any) string {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			message = withKeys(message, key+"."+name, inner)
		}
	case []any:
		for index, item := range value {
			message = withKeys(message, fmt.Sprintf("%s[%d]", key, index), item)
		}
	case string:
		if len(value) >= shortestHidden && strings.Contains(message, value) {
			// Inside a path or a key it is a name that happens to be the same.
			alone := regexp.MustCompile(`(^|[^\w/.-])` + regexp.QuoteMeta(strings.ToValidUTF8(value, "")) + `($|[^\w/.:-]|[.:]\s|\.$)`)
			message = alone.ReplaceAllString(message, "${1}[.Values"+strings.ReplaceAll(key, "$", "$$")+"]$2")
		}
	}
	return message
}
