package upgrade

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// decoy has the form of a draw's value, and differs from it in every place. It costs no new key.
func decoy(d draw) value {
	switch d.function {
	case "now":
		instant, _ := time.Parse(time.RFC3339Nano, d.value.text)
		// The years keep two calls from looking like copies of one.
		later := instant.AddDate(1+d.ordinal, 1, 1).Add(13*time.Hour + time.Minute + time.Second + 111_111_111)
		return value{text: later.Format(time.RFC3339Nano)}
	case "randInt":
		number, _ := strconv.Atoi(d.value.text)
		if number+1 == d.arguments[1] {
			return value{text: fmt.Sprint(d.arguments[0])}
		}
		return value{text: strconv.Itoa(number + 1)}
	case "randAscii":
		// With a character that JSON and URLs escape, the value is never taken from its escaped form.
		if text := shifted(d.value.text, ""); len(text) > 1 {
			last := "&"
			if strings.HasSuffix(d.value.text, last) {
				last = "<"
			}
			return value{text: text[:len(text)-1] + last}
		}
	}
	return value{shifted(d.value.text, "-=\n"), shifted(d.value.key, "-=\n")}
}

// shifted changes every character but the fixed ones and the first and last line of a PEM block.
func shifted(text, fixed string) string {
	var result []byte
	for line := range strings.Lines(text) {
		for _, letter := range []byte(line) {
			switch {
			case strings.HasPrefix(line, "-----"), strings.IndexByte(fixed, letter) >= 0:
			case letter == 'z', letter == 'Z':
				letter -= 'z' - 'a'
			case letter == '9':
				letter = '1'
			case isWordByte(letter):
				letter++
			default:
				letter = 'x'
			}
			result = append(result, letter)
		}
	}
	return string(result)
}

const constantText, constantDigits = "constant", "11111111"

// constantValue is a chooser for a render that is the same in every run.
func constantValue(_ int, d draw) (value, error) {
	switch d.function {
	case "now":
		return value{text: "2001-02-03T04:05:06Z"}, nil
	case "randInt":
		return value{text: fmt.Sprint(d.arguments[0])}, nil
	case "randNumeric":
		return value{text: constantDigits}, nil
	case "bcrypt", "htpasswd", "encryptAES":
		return value{text: strings.TrimPrefix(d.signature, d.function+"-")}, nil
	}
	return value{constantText, constantText}, nil
}
