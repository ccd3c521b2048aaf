package upgrade

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func (s site) edit(name, key, text string) {
	s.objects[name].set(base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
}

func (s site) expectRefusal(chart string, given values, words ...string) {
	s.Helper()
	_, err := s.render(chart, given, Cluster{})
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			s.Fatalf("got %v, want an error with %q", err, word)
		}
	}
}

func TestAnEditThatIsEncodedWithAGeneratedValueWinsAndThatValueStays(t *testing.T) {
	for _, key := range []string{"randAlphaNum 32 | b64enc", "randAlphaNum 32 | lower", "uuidv4 | sha256sum"} {
		s := newSite(t)
		chart := secret("a", `printf "smtp=%s\nkey=%s\n" .smtp (`+key+`) | b64enc`)
		plain := func() string {
			text, _ := base64.StdEncoding.DecodeString(s.data("a", "key"))
			return string(text)
		}
		s.inherit(chart, values{"smtp": "old-password"})
		before := plain()
		s.sync(chart, values{"smtp": "a-new-password"})
		s.expect(plain(), strings.Replace(before, "old-", "a-new-", 1))
	}
}

func TestAValueIsMadeAnewWhenWhatIsMixedIntoItChanges(t *testing.T) {
	for _, c := range []struct{ expression, before, after string }{
		{`print (randAlphaNum 8) .v | sha256sum`, "first", "other"},
		{`print (randAlphaNum 8) .v | sha256sum`, "", "set"},
		{`print (randAlphaNum 8) .v | sha256sum | printf "hash: %s\nb: c"`, "set", ""},
		{`print .v (randAlphaNum 40 | lower)`, "one", "another"},
		{`printf "%s:%s" .v (randAlphaNum 8) | b32enc`, "one", "two"},
		{`now | dateModify .v | date "2006-01-02"`, "24h", "2400h"},
		{`now | dateModify .v | unixEpoch`, "24h", "48h"},
	} {
		t.Run(c.expression, func(t *testing.T) {
			s := newSite(t)
			chart := secret("a", c.expression) + secret("b", "randAlpha 40 | lower")
			s.sync(chart, values{"v": c.before})
			before := s.data("a", "key")
			s.expectChanges(s.sync(chart, values{"v": c.before}))
			s.expectChanges(s.sync(chart, values{"v": c.after}), "a")
			s.expect(s.data("a", "key") != before, true)
			s.expectChanges(s.sync(chart, values{"v": c.after}))
		})
	}
}

func TestOnlyTheValueThatAnEditIsMixedIntoIsMadeAnew(t *testing.T) {
	s := newSite(t)
	chart := secret("a", `printf "one: %s\ntwo: %s" (print .v (randAlpha 9) | sha1sum) (print "b" (randAlpha 9) | sha1sum)`)
	s.sync(chart, values{"v": "a"})
	before := strings.Fields(s.data("a", "key"))
	s.sync(chart, values{"v": "b"})
	after := strings.Fields(s.data("a", "key"))
	s.expect([]bool{before[1] == after[1], before[3] == after[3]}, []bool{false, true})
}

func TestAValueStaysWhenAChartOnlyEncodesItAnotherWay(t *testing.T) {
	s := newSite(t)
	s.sync(secret("a", "randAlphaNum 16 | sha256sum"), nil)
	before := s.data("a", "key")
	s.sync(secret("a", "randAlphaNum 32 | sha256sum | b64enc | trunc 20"), nil)
	s.expect(s.data("a", "key"), before)
}

func TestANumberStaysOnlyWithinItsRange(t *testing.T) {
	s := newSite(t)
	s.sync(secret("a", "randInt 100 200"), nil)
	s.expectChanges(s.sync(secret("a", "randInt 100 900"), nil))
	s.sync(secret("a", "randInt 30000 31000"), nil)
	number, _ := strconv.Atoi(s.data("a", "key"))
	s.expect(number >= 30000, true)
}

var generatedWord = regexp.MustCompile(`[A-Za-z0-9]{16}`)

func TestEachPasswordInAFileStaysWithItsOwner(t *testing.T) {
	for _, c := range []struct {
		record     string
		namesAUser bool
	}{
		{`%[1]s:%[2]s\n`, true},
		{`{\"password\":\"%[2]s\",\"user\":\"%[1]s\"},`, true},
		{`- password: %[2]s\n  role: admin\n  name: %[1]s\n`, true},
		{`- host: %[1]s\n  port: 5432\n  password: %[2]s\n`, false},
		{`[%[1]s]\nport = 1\npassword = %[2]s\n`, false},
		{`%[1]s:\n  auth:\n    password: %[2]s\n`, false},
		{`%[1]s = %[2]s\n`, false},
		{`db://app:%[2]s@%[1]s,`, false},
		{`%[2]s %[1]s\n`, false},
	} {
		for _, draw := range []string{"randAlphaNum 16", "randAlphaNum 16 | sha256sum | trunc 16"} {
			t.Run(c.record+draw, func(t *testing.T) {
				s := newSite(t)
				chart := `{{ $all := "" }}{{ range .users }}{{ $all = print $all (printf "` + c.record + `" . (` + draw + `)) }}{{ end }}` + secret("a", "$all")
				owners := map[string]string{}
				sync := func(users ...string) {
					t.Helper()
					s.sync(chart, values{"users": users})
					for i, password := range generatedWord.FindAllString(s.data("a", "key"), -1) {
						if owners[users[i]] == "" && owners[password] == "" {
							owners[users[i]], owners[password] = password, users[i]
						}
						s.expect(owners[password], users[i])
					}
				}
				sync("bob")
				sync("alice", "bob", "dave")
				sync("dave", "bob", "alice")
				sync("bob", "alice")
				if c.namesAUser {
					sync("carol", "alice")
				} else {
					s.expectRefusal(chart, values{"users": []string{"carol", "alice"}}, "Secret a", "data.key")
				}
				sync("alice")
			})
		}
	}
}

func TestAReplacedUserGetsANewPasswordBesideOneWhoseIsFixed(t *testing.T) {
	s := newSite(t)
	chart := secret("a", `printf "- name: root\n  password: fixed\n- name: %s\n  password: %s\n" .user (randAlphaNum 16)`)
	s.sync(chart, values{"user": "bob"})
	password := generatedWord.FindString(s.data("a", "key"))
	s.sync(chart, values{"user": "carol"})
	s.expect(strings.Contains(s.data("a", "key"), password), false)
}

func TestPasswordsWithNoOwnerInSightKeepTheirOrder(t *testing.T) {
	for _, record := range []string{`"%s," (randAlphaNum 16)`, `"%s," (randAlphaNum 16 | lower)`, `"token: %s\n" (randAlphaNum 16)`} {
		s := newSite(t)
		chart := `{{ $all := "" }}{{ range until .n }}{{ $all = print $all (printf ` + record + `) }}{{ end }}` + secret("a", "$all")
		s.sync(chart, values{"n": 2})
		before := s.data("a", "key")
		s.sync(chart, values{"n": 3})
		s.expect(s.data("a", "key")[:len(before)], before)
		s.expect(len(s.data("a", "key")), len(before)/2*3)
	}
}

func TestARewordedFileIsRefusedUntilTheLiveOneIsReworded(t *testing.T) {
	s := newSite(t)
	s.sync(secret("a", `printf "admin_pass: %s\ndb_pass: %s\n" (randAlphaNum 16) (randAlphaNum 16)`), nil)
	old := generatedWord.FindAllString(s.data("a", "key"), -1)
	chart := secret("a", `printf "[database]\npassword = %s\n[admin]\npassword = %s\n" (randAlphaNum 16) (randAlphaNum 16)`)
	s.expectRefusal(chart, nil, "Secret a", "data.key", "edit")
	s.edit("a", "key", fmt.Sprintf("[admin]\npassword = %s\n[database]\npassword = %s\n", old[0], old[1]))
	s.sync(chart, nil)
	s.expect(generatedWord.FindAllString(s.data("a", "key"), -1), []string{old[1], old[0]})
}

func TestAnItemWithNoNameKeepsItsValue(t *testing.T) {
	for _, item := range []string{`{key: {{ . }}, value: {{ randAlpha 16 }}, port: {{ $.port }} }`, `"db://app:{{ randAlpha 16 }}@{{ . }}:{{ $.port }}"`} {
		s := newSite(t)
		chart := object("Pod", "a", "items:\n{{- range .users }}\n- "+item+"\n{{- end }}")
		passwords := func(port int, users ...string) []string {
			s.sync(chart, values{"users": users, "port": port})
			return generatedWord.FindAllString(fmt.Sprint(s.objects["a"]["items"]), -1)
		}
		before := passwords(1, "bob", "carol")
		after := passwords(1, "alice", "bob", "carol")
		s.expect(after[1:], before)
		s.expect(after[0] != before[0] && after[0] != before[1], true)
		s.expect(passwords(2, "carol", "bob"), []string{before[1], before[0]})
		s.expectRefusal(chart, values{"users": []string{"carol", "dave"}, "port": 2}, "Pod a", "items.1")
	}
}

func TestAChecksumWithNoNoteChangesIfItsSecretDoes(t *testing.T) {
	chart := func(more string) string {
		return `{{ define "a" }}` + object("Secret", "a", "stringData: {host: {{ .host }}"+more+" }") + `{{ end }}{{ include "a" . }}` +
			object("Deployment", "web", `spec: {template: {metadata: {annotations: {sum: "{{ include "a" . | sha256sum }}"} } } }`)
	}
	generating := chart(", key: {{ randAlpha 9 }}")
	for _, first := range []string{generating, chart("")} {
		for _, inWaves := range []bool{false, true} {
			s := newSite(t)
			s.inherit(first, values{"host": "old"})
			web := s.objects["web"]
			s.sync(generating, values{"host": "new"})
			if inWaves {
				s.objects["web"] = web
				s.sync(generating, values{"host": "new"})
			}
			s.expect(reflect.DeepEqual(s.objects["web"]["spec"], web["spec"]), false)
			s.expectChanges(s.sync(generating, values{"host": "new"}))
		}
	}
}

func TestARenamedKeyIsRefusedWhileItHasTheOnlyCopy(t *testing.T) {
	s := newSite(t)
	s.sync(secret("a", "randAlpha 9"), nil)
	password := s.data("a", "key")
	renamed := object("Secret", "a", "stringData: {password: {{ randAlpha 9 }} }")
	s.expectRefusal(renamed, nil, "Secret a", "key key", "password")
	s.edit("a", "password", password)
	s.sync(renamed, nil)
	s.expect(s.data("a", "password"), password)
}

func TestCopiesOfATransformedValueFollowAnEditedSecret(t *testing.T) {
	s := newSite(t)
	chart := "{{ $password := randAlphaNum 40 | lower }}" + secret("url", `printf "db://app:%s@db" $password`) + secret("a", "$password")
	s.sync(chart, nil)
	s.edit("a", "key", "My-Own")
	s.sync(chart, nil)
	s.expect([]string{s.data("a", "key"), s.data("url", "key")}, []string{"My-Own", "db://app:My-Own@db"})
	s.expectChanges(s.sync(chart, nil))
}

func TestWordsAddedToAnArgumentAreNoGeneratedValue(t *testing.T) {
	s := newSite(t)
	chart := object("Pod", "a", `args: ["--token={{ randAlphaNum 16 }}"]`)
	s.sync(chart, nil)
	s.objects["a"]["args"] = []any{"--token=x --insecure"}
	s.sync(chart, nil)
	s.expect(strings.Contains(fmt.Sprint(s.objects["a"]["args"]), "insecure"), false)
}
