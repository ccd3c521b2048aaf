package upgrade

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"text/template"
	"time"
)

// Certificate has the fields that charts use of Sprig's.
type Certificate struct{ Cert, Key string }

// value is what a random function gave. Only a certificate has a key.
type value struct{ text, key string }

// draw is one call of a function whose result differs each time.
type draw struct {
	function  string
	arguments []any
	// Stands for the function and its arguments.
	signature string
	// How many draws of this render had that signature before.
	ordinal int
	value   value
}

// chooser gives the value of the draw at an index of its render.
type chooser func(index int, d draw) (value, error)

// drawer records the draws of one render.
type drawer struct {
	choose chooser
	counts map[string]int
	draws  []draw
}

func (r *drawer) draw(function string, arguments ...any) (value, error) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%#v", arguments))
	signature := fmt.Sprintf("%s-%x", function, digest[:8])
	d := draw{function: function, arguments: arguments, signature: signature, ordinal: r.counts[signature]}
	var err error
	d.value, err = r.choose(len(r.draws), d)
	r.counts[signature]++
	r.draws = append(r.draws, d)
	return d.value, err
}

func (r *drawer) text(function string, arguments ...any) (string, error) {
	drawn, err := r.draw(function, arguments...)
	return drawn.text, err
}

func (r *drawer) certificate(function string, arguments ...any) (Certificate, error) {
	drawn, err := r.draw(function, arguments...)
	return Certificate{drawn.text, drawn.key}, err
}

// functions has each of Sprig's that is random, with the same parameters.
func (r *drawer) functions() template.FuncMap {
	functions := template.FuncMap{
		"uuidv4": func() (string, error) { return r.text("uuidv4") },
		"randInt": func(least, limit int) (int, error) {
			text, err := r.text("randInt", least, limit)
			if err != nil {
				return 0, err
			}
			return strconv.Atoi(text)
		},
		"now": func() (time.Time, error) {
			text, err := r.text("now")
			if err != nil {
				return time.Time{}, err
			}
			return time.Parse(time.RFC3339Nano, text)
		},
		"genCA": func(name string, days int) (Certificate, error) { return r.certificate("genCA", name, days) },
		"genCAWithKey": func(name string, days int, key string) (Certificate, error) {
			return r.certificate("genCAWithKey", name, days, key)
		},
		"genSelfSignedCert": func(name string, ips, hosts []any, days int) (Certificate, error) {
			return r.certificate("genSelfSignedCert", name, ips, hosts, days)
		},
		"genSelfSignedCertWithKey": func(name string, ips, hosts []any, days int, key string) (Certificate, error) {
			return r.certificate("genSelfSignedCertWithKey", name, ips, hosts, days, key)
		},
		"genSignedCert": func(name string, ips, hosts []any, days int, ca Certificate) (Certificate, error) {
			return r.certificate("genSignedCert", name, ips, hosts, days, ca)
		},
		"genSignedCertWithKey": func(name string, ips, hosts []any, days int, ca Certificate, key string) (Certificate, error) {
			return r.certificate("genSignedCertWithKey", name, ips, hosts, days, ca, key)
		},
		// Not random, but its result must fit the others' parameter.
		"buildCustomCert": func(certificate, key string) (Certificate, error) {
			built, err := callSprig("buildCustomCert", certificate, key)
			return Certificate{built.text, built.key}, err
		},
	}
	for _, name := range []string{"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes"} {
		functions[name] = func(length int) (string, error) { return r.text(name, length) }
	}
	for _, name := range []string{"shuffle", "genPrivateKey", "bcrypt"} {
		functions[name] = func(text string) (string, error) { return r.text(name, text) }
	}
	for _, name := range []string{"htpasswd", "encryptAES"} {
		functions[name] = func(first, second string) (string, error) { return r.text(name, first, second) }
	}
	return functions
}
