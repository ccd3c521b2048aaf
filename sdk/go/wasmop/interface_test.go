package wasmop

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"wasmop.dev/sdk/internal/schema"
)

func readInterface(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("../../../wit/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func names[Enum ~uint8](last Enum) (all []string) {
	for value := range last + 1 {
		all = append(all, fmt.Sprint(value))
	}
	return all
}

func TestEnumsAreNumberedAsInTheWIT(t *testing.T) {
	wit := regexp.MustCompile(`//.*`).ReplaceAll(readInterface(t, "plugin.wit"), nil)
	for enum, got := range map[string][]string{
		"health-state": names(Unknown), "mode": names(Release), "error-kind": names(Unavailable),
		"entry-kind": names(Submodule), "effect": names(Refused), "source-kind": names(OCI),
	} {
		cases := regexp.MustCompile(`enum ` + enum + ` \{([^}]*)`).FindSubmatch(wit)[1]
		expect(t, got, strings.Fields(strings.ReplaceAll(string(cases), ",", " ")))
	}
}

func TestEveryOptionOfTheInterfaceHasAField(t *testing.T) {
	var published struct {
		Defs map[string]struct{ Properties Map } `json:"$defs"`
	}
	expect(t, JSON(readInterface(t, "options.schema.json")).Decode(&published), nil)
	for name, value := range map[string]any{
		"Action": Action{}, "Choices": Choices{}, "Cluster": Cluster{}, "DeclaredAction": DeclaredAction{},
		"DeclaredArgument": DeclaredArgument{}, "ObjectOptions": Object{}, "ReadOptions": Reader{}.options,
		"SecretName": SecretName{}, "SecretValue": SecretValue{}, "SourceCredentials": SourceCredentials{},
		"SourceOptions": Source{}, "View": View{}, "Admission": Admission{}, "Served": Served{},
		"GitHubApp": GitHubApp{}, "SourceProxy": SourceProxy{},
	} {
		own, err := schema.Of(reflect.TypeOf(value), name)
		expect(t, err, nil)
		expect(t, slices.Sorted(maps.Keys(own["properties"].(Map))), slices.Sorted(maps.Keys(published.Defs[name].Properties)))
	}
}
