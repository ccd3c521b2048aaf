package wasmoptest

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	labelName  = `[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?`
	dnsLabel   = `[a-z0-9](?:[-a-z0-9]*[a-z0-9])?`
	labelKey   = `(?:` + dnsLabel + `(?:\.` + dnsLabel + `)*/)?` + labelName
	labelValue = `\s*(?:` + labelName + `)?\s*`
)

var (
	// The groups are: a leading !, the key, the operator and what follows it.
	termParts = regexp.MustCompile(`(?s)^(!?)\s*(` + labelKey + `)(\s*(?:==?|!=|<|>)|\s+(?:in|notin))?\s*(.*)$`)
	oneValue  = regexp.MustCompile(`^` + labelValue + `$`)
	valueSet  = regexp.MustCompile(`^\(` + labelValue + `(?:,` + labelValue + `)*\)$`)
)

// requirement is one term of a label selector.
type requirement func(labels map[string]string) bool

// parseSelector takes what the API server takes.
func parseSelector(selector string) (requirements []requirement, err error) {
	if strings.TrimSpace(selector) == "" {
		return nil, nil
	}
	start, inSet := 0, false
	for end, letter := range selector + "," {
		inSet = letter == '(' || inSet && letter != ')'
		if letter == ',' && (!inSet || end == len(selector)) {
			term := strings.TrimSpace(selector[start:end])
			parsed := parseTerm(term)
			if parsed == nil {
				return nil, fmt.Errorf("`%s` is no label selector; write a=b, a!=b, `a in (b,c)`, `a notin (b,c)`, a or !a", term)
			}
			requirements = append(requirements, parsed)
			start = end + 1
		}
	}
	return requirements, nil
}

// parseTerm gives nil for a malformed term.
func parseTerm(term string) requirement {
	parts := termParts.FindStringSubmatch(term)
	if parts == nil {
		return nil
	}
	absent, key, operator, operand := parts[1] == "!", parts[2], strings.TrimSpace(parts[3]), parts[4]
	isSet := operator == "in" || operator == "notin"
	switch {
	case operator == "" && operand == "":
		return func(labels map[string]string) bool {
			_, found := labels[key]
			return found != absent
		}
	case absent, operator == "", isSet && !valueSet.MatchString(operand), !isSet && !oneValue.MatchString(operand):
		return nil
	case operator == "<", operator == ">":
		bound, err := strconv.ParseInt(operand, 10, 64)
		if err != nil {
			return nil
		}
		return func(labels map[string]string) bool {
			number, err := strconv.ParseInt(labels[key], 10, 64)
			return err == nil && (operator == "<" && number < bound || operator == ">" && number > bound)
		}
	}
	values := strings.Split(strings.Trim(operand, "()"), ",")
	return func(labels map[string]string) bool {
		value, found := labels[key]
		listed := found && slices.ContainsFunc(values, func(each string) bool { return strings.TrimSpace(each) == value })
		return listed != (operator == "!=" || operator == "notin")
	}
}
