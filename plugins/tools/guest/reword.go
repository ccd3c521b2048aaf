package guest

import "regexp"

// Rewording takes a quotation out of an error. Errors end up in a status, which more people can
// read than the repository.
type Rewording struct {
	pattern     *regexp.Regexp
	replacement string
}

// Reword takes a fixed regular expression, and a replacement as for regexp.Expand.
func Reword(pattern, replacement string) Rewording {
	return Rewording{regexp.MustCompile(pattern), replacement}
}

// Reworded applies the rewordings in order.
func Reworded(message string, rewordings []Rewording) string {
	for _, rewording := range rewordings {
		message = rewording.pattern.ReplaceAllString(message, rewording.replacement)
	}
	return message
}

// What the YAML and JSON libraries of every tool quote.
var quotations = []Rewording{
	Reword("(cannot (?:unmarshal|decode) !!\\w+) `(?s:.*?)` (into|as a)", "$1 $2"),
	Reword(`(unknown anchor|anchor) '.*' (referenced|value contains itself)`, "$1 $2"),
	Reword(`(invalid map key): .*`, "$1; put a value that starts with { or [ in quotes"),
	Reword(`(?i)(unsupported map key of type: [^,]*), key: .*`, "$1"),
	Reword(`(invalid Yaml document separator): .*`, "$1"),
	Reword(`(cannot unmarshal number) [^ ]+ (into)`, "$1 $2"),
}
