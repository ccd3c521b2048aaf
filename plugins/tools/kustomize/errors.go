package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"wasmop.dev/tools/guest"
)

// Kustomize's messages that quote a patch, a line or an object, any of which may hold a password.
var quotations = []guest.Rewording{
	guest.Reword("(?s) with config: `\n.*`: ", ": "),
	guest.Reword(`(?s)(PatchStrategicMergeTransformer: ).*: .*: file does not exist`, "${1}an entry is neither a file nor a patch"),
	guest.Reword(`(?s)\[patch: ".*"\]`, "an inline patch"),
	guest.Reword(`(?s)(must specify one of patch and path|patch and path can't be set at the same time)( in)?\n.*`, "$1"),
	guest.Reword(`(?s)(patch appears to be empty; files?=.*?), (JsonOp|Patch)=.*`, "$1"),
	guest.Reword(`(?s)(must specify a target for patch|decoding) (\[|- ).*`, "$1 a JSON patch"),
	guest.Reword(`(?s)line \[[\d ]*\] has invalid utf8 bytes : .*`, "a line is not UTF-8"),
	guest.Reword(`(?s)literal sources \[.*`, "a literal is not of the form KEY=VALUE"),
	guest.Reword(`(?s)(missing (?:kind|metadata|metadata\.name)|empty item at .*?) in object (map\[|\{).*`, "$1 in an object"),
	guest.Reword(`(?s)(expected 1 resource, found \d+) in .*`, "$1"),
	guest.Reword(`(?s)(is out of bounds for value) .*`, "$1"),
	guest.Reword(`(?s):? ?node contents:.*`, ""),
	guest.Reword(`(?s)(merging from generator) &?\{.*\}: (id |found multiple)`, "$1: $2"),
	guest.Reword(`(?s)(found multiple possible referrals: [^\n]*)\n.*`, "$1"),
	guest.Reword(`(?s)(namespace transformation produces ID conflict): .*`, "$1"),
	guest.Reword(`(?s)(failed to apply json patch) '.*'`, "$1"),
}

func withoutQuotations(err error) error {
	return errors.New(guest.Reworded(err.Error(), quotations))
}

// Such as `password: x`, with a colon or space where the `=` belongs.
var mistypedKey = regexp.MustCompile(`^([\w.-]+)[: ]`)

// checkLiterals comes before Kustomize's own check, which quotes every literal of the generator.
func checkLiterals(k *types.Kustomization) error {
	check := func(field string, generator types.GeneratorArgs) error {
		index := slices.IndexFunc(generator.LiteralSources, func(literal string) bool { return strings.Index(literal, "=") < 1 })
		if index < 0 {
			return nil
		}
		place := fmt.Sprintf("%s %s: literals[%d]", field, generator.Name, index)
		if key := mistypedKey.FindStringSubmatch(generator.LiteralSources[index]); key != nil {
			place += fmt.Sprintf(", which starts with %s,", key[1])
		}
		return fmt.Errorf("%s is not of the form KEY=VALUE", place)
	}
	var failures []error
	for _, generator := range k.SecretGenerator {
		failures = append(failures, check("secretGenerator", generator.GeneratorArgs))
	}
	for _, generator := range k.ConfigMapGenerator {
		failures = append(failures, check("configMapGenerator", generator.GeneratorArgs))
	}
	return errors.Join(failures...)
}
