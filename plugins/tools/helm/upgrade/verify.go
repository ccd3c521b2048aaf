package upgrade

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// protectsItsArgument is true of the functions that hash or encrypt with a random salt.
func protectsItsArgument(function string) bool {
	return function == "bcrypt" || function == "htpasswd" || function == "encryptAES"
}

// protects says whether a hash or cipher text is of the draw's arguments.
func protects(d draw, live string) (holds bool) {
	first, last := scalar(d.arguments[0]), scalar(d.arguments[len(d.arguments)-1])
	switch d.function {
	case "encryptAES":
		// Sprig panics on a text that it did not encrypt.
		defer func() { holds = recover() == nil && holds }()
		plain, err := callSprig("decryptAES", first, live)
		return err == nil && plain.text == last
	case "htpasswd":
		var hasUser bool
		if live, hasUser = strings.CutPrefix(live, first+":"); !hasUser {
			return false
		}
	}
	return bcrypt.CompareHashAndPassword([]byte(strings.TrimSpace(live)), []byte(last)) == nil
}

func issuer(d draw) (ca Certificate, isSigned bool) {
	if strings.HasPrefix(d.function, "genSignedCert") {
		ca, isSigned = d.arguments[4].(Certificate)
	}
	return ca, isSigned
}

func givenKey(d draw) (key string, isGiven bool) {
	if strings.HasSuffix(d.function, "WithKey") {
		key, isGiven = d.arguments[len(d.arguments)-1].(string)
	}
	return key, isGiven
}

func arePair(certificate, key string) bool {
	_, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	return err == nil
}

// certifies says whether a certificate has not expired, and has the draw's names and issuer.
func certifies(d draw, live string, checkIssuer bool) bool {
	chain := parseCertificates(live)
	if len(chain) == 0 || time.Now().After(chain[0].NotAfter) {
		return false
	}
	if ca, isSigned := issuer(d); isSigned && checkIssuer {
		signed := func(ca *x509.Certificate) bool { return chain[0].CheckSignatureFrom(ca) == nil }
		if !slices.ContainsFunc(parseCertificates(ca.Cert), signed) {
			return false
		}
	}
	return strings.HasPrefix(d.function, "genCA") || hasNames(chain[0], d)
}

func hasNames(certificate *x509.Certificate, d draw) bool {
	ips, _ := d.arguments[1].([]any)
	hosts, _ := d.arguments[2].([]any)
	if len(ips)+len(hosts) == 0 {
		return certificate.Subject.CommonName == d.arguments[0]
	}
	lacksIP := func(ip any) bool { return !slices.ContainsFunc(certificate.IPAddresses, net.ParseIP(scalar(ip)).Equal) }
	lacksHost := func(host any) bool { return !slices.Contains(certificate.DNSNames, scalar(host)) }
	return !slices.ContainsFunc(ips, lacksIP) && !slices.ContainsFunc(hosts, lacksHost)
}

func parseCertificates(text string) (all []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, certificate)
		}
	}
	return all
}
