package upgrade

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

type values = map[string]any

// site is a cluster in miniature, whose objects all belong to the release and have unique names.
type site struct {
	*testing.T
	objects map[string]Object
}

func newSite(t *testing.T) site { return site{t, map[string]Object{}} }

func renderer(chart string, given values) Renderer {
	return func(functions template.FuncMap, suppose bool) (objects []Object, _ Texts, err error) {
		root := template.New("chart").Funcs(sprig.TxtFuncMap()).Funcs(functions)
		include := func(name string, data any) (string, error) {
			var text strings.Builder
			err := root.ExecuteTemplate(&text, name, data)
			return text.String(), err
		}
		template.Must(root.Funcs(template.FuncMap{"include": include, "supposed": func() bool { return suppose }}).Parse(chart))
		text, err := include("chart", given)
		for document := range strings.SplitSeq(text, "\n---\n") {
			var object Object
			if err == nil && strings.TrimSpace(document) != "" {
				err = yaml.Unmarshal([]byte(document), &object)
				objects = append(objects, object)
			}
		}
		return objects, nil, err
	}
}

// render answers the questions as the plugin does, through JSON.
func (s site) render(chart string, given values, cluster Cluster) (*Result, error) {
	for {
		var sent Cluster
		s.copy(cluster, &sent)
		result, err := Render(renderer(chart, given), &sent)
		if err != nil || len(result.Questions) == 0 {
			return result, err
		}
		cluster.Drawn = result.Drawn
		for _, question := range result.Questions {
			answer := Answer{Question: question}
			if object, found := s.objects[question.Name]; found {
				answer.Own = []Object{object}
			}
			cluster.Answers = append(cluster.Answers, answer)
		}
	}
}

func (s site) copy(from, to any) {
	text, err := json.Marshal(from)
	if err != nil || json.Unmarshal(text, to) != nil {
		s.Fatal("cannot copy", from)
	}
}

// sync applies the chart, and gives the names of the objects that changed.
func (s site) sync(chart string, given values) (changed []string) {
	s.Helper()
	result, err := s.render(chart, given, Cluster{})
	if err != nil {
		s.Fatal(err)
	}
	for _, rendered := range result.Objects {
		var object Object
		s.copy(rendered, &object)
		name := object.reference().Name
		// As for the plugin, a note that an object only lacks is no change.
		var compared Object
		s.copy(object, &compared)
		notes := compared.fields("metadata", "annotations")
		maps.DeleteFunc(notes, func(note string, _ any) bool {
			return strings.HasPrefix(note, "helm.wasmop.dev/") && s.objects[name].text("metadata", "annotations", note) == ""
		})
		if len(notes) == 0 {
			delete(compared.fields("metadata"), "annotations")
		}
		if !reflect.DeepEqual(s.objects[name], compared) {
			changed = append(changed, name)
		}
		s.objects[name] = object
	}
	return changed
}

// inherit installs the chart as `helm template` renders it.
func (s site) inherit(chart string, given values) {
	nothing := func(_, _, _, _ string) values { return values{} }
	objects, _, err := renderer(chart, given)(template.FuncMap{"lookup": nothing}, false)
	if err != nil {
		s.Fatal(err)
	}
	for _, object := range objects {
		object.encodeStringData()
		s.objects[object.reference().Name] = object
	}
}

func (s site) data(name, key string) string {
	text := s.objects[name].text("data", key)
	if s.objects[name].reference().isSecret() {
		plain, _ := base64.StdEncoding.DecodeString(text)
		return string(plain)
	}
	return text
}

func (s site) expect(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("got %q, want %q", got, want)
	}
}

func (s site) expectChanges(changed []string, want ...string) {
	s.Helper()
	s.expect(changed, want)
}

func object(kind, name, body string) string {
	return "\n---\napiVersion: v1\nkind: " + kind + "\nmetadata: {name: " + name + "}\n" + body + "\n"
}

func secret(name, expression string) string {
	return object("Secret", name, "stringData: {key: {{ "+expression+" | toString | toJson }} }")
}

func TestEverySortOfGeneratedValueStays(t *testing.T) {
	for _, expression := range []string{
		`randAlphaNum 20`, `randAlpha 3`, `randNumeric 1`, `randAscii 40`, `randBytes 32`, `uuidv4`, `randInt 8 12`,
		`randAlphaNum 20 | b64enc`, `randAlphaNum 20 | lower`, `randAlphaNum 20 | sha256sum`, `randAlphaNum 40 | trunc 8`,
		`randAlphaNum 20 | sha256sum | b64enc`, `randBytes 32 | replace "+" "-"`, `uuidv4 | upper`, `randAscii 30 | urlquery`,
		`shuffle "abcdefghijklmnop"`, `genPrivateKey "ecdsa"`, `bcrypt "a"`, `htpasswd "a" (randAlphaNum 9)`,
		`encryptAES "a" "b"`, `now`, `now | unixEpoch`, `now | date "Monday, 2 January 2006 at 15:04:05"`,
		`printf "a: %s\nb: %s%s\n" (randAlpha 9) (randAlpha 4) (uuidv4 | sha1sum)`,
		`dict "a" (randAscii 30) "b" (randAlpha 9) | toJson`, `printf "key: |%s\nb: c" (genPrivateKey "ed25519" | nindent 2)`,
		`printf "auth: %s\nb: c" (printf "user:%s" (randAlpha 30) | b64enc)`,
	} {
		t.Run(expression, func(t *testing.T) {
			chart := secret("a", expression) + object("ConfigMap", "b", "data: {key: {{ "+expression+" | toString | toJson }} }")
			for range 5 {
				s := newSite(t)
				s.inherit(chart, nil)
				s.expectChanges(s.sync(chart, nil))
				s.expectChanges(s.sync(chart, nil))
				s = newSite(t)
				s.sync(chart, nil)
				s.expectChanges(s.sync(chart, nil))
			}
		})
	}
}

func TestBinaryDataAndNumbersStay(t *testing.T) {
	s := newSite(t)
	chart := object("Secret", "a", "data: {a: {{ randBytes 32 }}, b: {{ randBytes 64 | trunc 44 }} }") +
		object("Service", "b", "spec: {ports: [{nodePort: {{ randInt 30000 32000 }} }], at: {{ now | unixEpoch }} }")
	s.inherit(chart, nil)
	s.expectChanges(s.sync(chart, nil))
}

func TestAValueStaysWhileTheTextAroundItChanges(t *testing.T) {
	for _, c := range []struct{ before, after string }{
		{"%s-old", "%s-new"},
		{"%sold", "%snew"},
		{"old-%s", "new-%s"},
		{"postgres://app:%s@db/x", "mysql://other:%s@elsewhere:3306/y"},
		{"pw=%s;timeout=5", "pw=%s"},
		{`host: a\npassword: %s\nport: 1`, `user: b\nadmin_password: fixed\npassword: %s\n`},
	} {
		for _, expression := range []string{"(randAlphaNum 16)", "(randAlphaNum 16 | sha256sum)"} {
			if strings.HasPrefix(c.before, "%so") && strings.Contains(expression, "sha") {
				continue
			}
			t.Run(c.before+expression, func(t *testing.T) {
				s := newSite(t)
				s.sync(secret("a", `printf "`+c.before+`" `+expression), nil)
				lines := strings.NewReplacer(`\n`, "\n")
				left, right, _ := strings.Cut(lines.Replace(c.before), "%s")
				password := strings.TrimSuffix(strings.TrimPrefix(s.data("a", "key"), left), right)
				s.sync(secret("a", `printf "`+c.after+`" `+expression), nil)
				s.expect(s.data("a", "key"), strings.Replace(lines.Replace(c.after), "%s", password, 1))
			})
		}
	}
}

func TestAnUpgradeKeepsOldValuesWhateverItDrawsFirstAndMakesNewOnes(t *testing.T) {
	s := newSite(t)
	s.sync(secret("a", "randAlphaNum 16")+secret("b", `printf "one: %s\nend" (randAlphaNum 16)`), nil)
	password, one := s.data("a", "key"), s.data("b", "key")[:21]
	s.sync(secret("new", "randAlphaNum 16")+secret("a", "randAlphaNum 32")+
		secret("b", `printf "two: %s\none: %s\nend" (randAlphaNum 16) (randAlphaNum 24)`), nil)
	s.expect(s.data("a", "key"), password)
	lines := strings.Split(s.data("b", "key"), "\n")
	s.expect(lines[1], one)
	s.expect(len(lines[0]) == 21 && lines[0][5:] != one[5:] && s.data("new", "key") != password, true)
}

func TestAValueInAListStaysWhenItemsComeBeforeIt(t *testing.T) {
	s := newSite(t)
	pod := func(more, variable string) string {
		return object("Pod", "a", `args: [`+more+`"--a={{ randAlpha 9 }}", "--b", "{{ randAlpha 9 }}"]
env: [`+variable+`{name: A, value: "{{ randAlpha 9 }}"}]`)
	}
	s.sync(pod("", ""), nil)
	before := s.objects["a"]
	s.sync(pod("--verbose, ", "{name: B, value: b}, "), nil)
	for _, list := range []string{"args", "env"} {
		s.expect(s.objects["a"][list].([]any)[1:], before[list])
	}
}

func TestAllThatIsMadeOfOneValueAgrees(t *testing.T) {
	for _, expression := range []string{"randAlphaNum 16", "randAlphaNum 16 | lower"} {
		s := newSite(t)
		chart := "{{ $password := " + expression + " }}" + secret("a", "$password")
		s.inherit(chart, nil)
		chart += secret("url", `printf "db://app:%s@db" $password`)
		s.expectChanges(s.sync(chart, nil), "url")
		s.expect(s.data("url", "key"), "db://app:"+s.data("a", "key")+"@db")
		delete(s.objects, "a")
		s.expectChanges(s.sync(chart, nil), "a")
		s.expect(s.data("url", "key"), "db://app:"+s.data("a", "key")+"@db")
	}
}

func TestCopiesFollowASecretThatIsEditedByHand(t *testing.T) {
	s := newSite(t)
	chart := "{{ $password := randAlphaNum 16 }}" + object("ConfigMap", "copy", "data: {key: '{{ $password }}'}") + secret("a", "$password")
	s.sync(chart, nil)
	s.objects["a"].set(base64.StdEncoding.EncodeToString([]byte("by hand!")), "data", "key")
	s.expectChanges(s.sync(chart, nil), "copy")
	s.expect(s.data("copy", "key"), "by hand!")
}

func TestAValueThatTheUserSetsWinsAndItsHashFollows(t *testing.T) {
	s := newSite(t)
	chart := "{{ $password := .password | default (randAlphaNum 16) }}" + secret("a", "$password") + secret("hash", `htpasswd "me" $password`)
	s.inherit(chart, nil)
	s.expectChanges(s.sync(chart, nil))
	for _, password := range []string{"first", "second"} {
		s.expectChanges(s.sync(chart, values{"password": password}), "a", "hash")
		s.expect(s.data("a", "key"), password)
		s.expectChanges(s.sync(chart, values{"password": password}))
	}
	s.expectChanges(s.sync(chart, nil))
}

func TestACertificateAndItsAuthorityStayOrChangeTogether(t *testing.T) {
	for _, draws := range []string{
		`{{ $ca := genCA "ca" 9 }}{{ $leaf := genSignedCert "web" nil (list .host) 9 $ca }}`,
		`{{ $ca := genCAWithKey "ca" 9 (genPrivateKey "ecdsa") }}
		 {{ $leaf := genSignedCertWithKey "web" nil (list .host) 9 $ca (genPrivateKey "ecdsa") }}`,
	} {
		stayOrChangeTogether(t, draws)
	}
}

func stayOrChangeTogether(t *testing.T, draws string) {
	s := newSite(t)
	chart := draws +
		object("Secret", "tls", "data: {crt: {{ b64enc $leaf.Cert }}, key: {{ b64enc $leaf.Key }} }") +
		object("ConfigMap", "bundle", "data: {key: {{ b64enc $ca.Cert }} }")
	agree := func() {
		t.Helper()
		bundle, _ := base64.StdEncoding.DecodeString(s.data("bundle", "key"))
		s.expect(parseCertificates(s.data("tls", "crt"))[0].CheckSignatureFrom(parseCertificates(string(bundle))[0]), nil)
		s.expect(arePair(s.data("tls", "crt"), s.data("tls", "key")), true)
	}
	s.inherit(chart, values{"host": "a"})
	chart += secret("second", "$ca.Cert")
	s.expectChanges(s.sync(chart, values{"host": "a"}), "second")

	s.expectChanges(s.sync(chart, values{"host": "b"}), "tls", "bundle", "second")
	agree()
	delete(s.objects, "bundle")
	s.expectChanges(s.sync(chart, values{"host": "b"}), "bundle")
	agree()
	delete(s.objects, "tls")
	s.expectChanges(s.sync(chart, values{"host": "b"}), "tls", "bundle", "second")
	agree()
}

func TestAStoredAuthoritySignsANewCertificateAndAnExpiredOneIsRenewed(t *testing.T) {
	s := newSite(t)
	chart := `{{ $ca := genCA "ca" 9 }}` + secret("ca", "$ca.Cert") + secret("ca-key", "$ca.Key") +
		secret("leaf", `(genSignedCert "web" nil nil .days $ca).Cert`)
	s.inherit(chart, values{"days": -1})
	s.expectChanges(s.sync(chart, values{"days": 9}), "leaf")
	s.expectChanges(s.sync(chart, values{"days": 10}))
}

func TestAChecksumChangesOnlyWithWhatItCovers(t *testing.T) {
	for _, expression := range []string{`randAlphaNum 16`, `dig "data" "key" "" (lookup "v1" "Secret" "" "a") | b64dec | default (randAlphaNum 16)`} {
		chart := `{{ define "a" }}` + object("Secret", "a", "stringData: {key: '{{ "+expression+" }}', user: {{ .user }} }") + `{{ end }}{{ include "a" . }}` +
			object("Deployment", "web", `spec: {template: {metadata: {annotations: {sum: "{{ include "a" . | sha256sum }}"} } } }`)
		s := newSite(t)
		s.sync(chart, values{"user": "a"})
		s.expectChanges(s.sync(chart, values{"user": "a"}))

		s.inherit(chart, values{"user": "a"})
		pods := s.objects["web"]["spec"]
		s.sync(chart, values{"user": "a"})
		s.expect(s.objects["web"]["spec"], pods)
		s.expectChanges(s.sync(chart, values{"user": "a", "other": 1}))

		s.expectChanges(s.sync(chart, values{"user": "b"}), "a", "web")
		s.expect(reflect.DeepEqual(s.objects["web"]["spec"], pods), false)
		s.expectChanges(s.sync(chart, values{"user": "b"}))
		delete(s.objects, "a")
		s.expectChanges(s.sync(chart, values{"user": "b"}), "a", "web")
	}
}

func TestWhatLookupMakesAChartLeaveOutIsNamed(t *testing.T) {
	s := newSite(t)
	chart := `{{ if and .enabled (not (lookup "v1" "Secret" "" "a")) }}` + secret("a", "randAlpha 9") + secret("b", "1") + "{{ end }}"
	s.sync(chart, values{"enabled": true})
	result, _ := s.render(chart, values{"enabled": true}, Cluster{})
	s.expect(result.Omitted, []Reference{{"v1", "Secret", "", "a"}, {"v1", "Secret", "", "b"}})
	result, _ = s.render(chart, nil, Cluster{})
	s.expect(len(result.Omitted), 0)
}

func TestASecondPasswordIsNotTheFirstOnceLookupFindsThat(t *testing.T) {
	s, chart := newSite(t), ""
	for _, name := range []string{"a", "b"} {
		chart += `{{ if not (lookup "v1" "Secret" "" "` + name + `") }}` + secret(name, "randAlpha 9") + "{{ end }}"
	}
	first, _ := Render(renderer(chart, nil), &Cluster{})
	s.objects["a"] = Object{"kind": "Secret"}
	result, _ := s.render(chart, nil, Cluster{Drawn: first.Drawn})
	drawn, _ := base64.StdEncoding.DecodeString(result.Objects[0].text("data", "key"))
	isDrawn := func(earlier []byte) bool { return slices.Equal(earlier, drawn) }
	s.expect(slices.ContainsFunc(slices.Collect(maps.Values(first.Drawn.Data)), isDrawn), false)
}

func TestOnlyWhatAsksForAnUnknownKindIsUncertain(t *testing.T) {
	s := newSite(t)
	chart := secret("a", "randAlpha 9") + secret("b", "supposed") + "{{ if supposed }}" + secret("c", "1") + "{{ end }}"
	result, _ := s.render(chart, nil, Cluster{UnknownAPIs: []string{"a/v1"}})
	s.expect(result.Uncertain, []Reference{{"v1", "Secret", "", "b"}, {"v1", "Secret", "", "c"}})
}

func TestOnlyAHookMayHaveARandomName(t *testing.T) {
	s := newSite(t)
	_, err := s.render(object("Job", "a{{ randAlpha 5 }} ", ""), nil, Cluster{})
	s.expect(err.Error(), "a Job gets a new name in each render; give it a fixed one")
	s.sync(object("Job", "a{{ randAlpha 5 }}, annotations: {helm.sh/hook: pre-install} ", ""), nil)
}
