package wasmoptest_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmophttp"
	"wasmop.dev/sdk/wasmoptest"
)

type spec struct {
	Size  int `json:"size" default:"3"`
	Ports []struct {
		Protocol string `json:"protocol" default:"TCP"`
	} `json:"ports,omitempty"`
}

type parent = wasmop.Parent[spec, struct{}]

func during(t *testing.T, call wasmoptest.Call, check func(*wasmop.Context, *parent)) {
	t.Helper()
	if call.Parent == nil {
		call.Parent = wasmop.JSON(`{"metadata": {"name": "a", "namespace": "own"}}`)
	}
	response, err := wasmoptest.Reconcile(t, wasmop.Plugin[spec, struct{}]{
		Name: "test", APIVersion: "example.com/v1", Kind: "Test",
		Reconcile: func(ctx *wasmop.Context, p *parent) (*wasmop.Response[struct{}], error) {
			check(ctx, p)
			return &wasmop.Response[struct{}]{}, nil
		},
	}, call)
	if response == nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func kindOf(err error) string {
	if refusal, is := errors.AsType[*wasmop.Error](err); is {
		return refusal.Kind.String()
	}
	return fmt.Sprint(err)
}

func pod(namespace, name, labels string) wasmop.JSON {
	return fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": %q, "name": %q, "labels": {%s}}}`, namespace, name, labels)
}

func TestTheParentGetsTheDefaultsOfItsCRD(t *testing.T) {
	for object, want := range map[string]string{
		`{}`: "{3 []}",
		`{"spec": {"size": 0, "ports": [{}, {"protocol": "UDP"}]}}`: "{0 [{TCP} {UDP}]}",
	} {
		during(t, wasmoptest.Call{Parent: wasmop.JSON(object)}, func(_ *wasmop.Context, p *parent) {
			expect(t, fmt.Sprint(p.Spec), want)
		})
	}
}

func TestAnObjectThatDoesNotFitNamesItsField(t *testing.T) {
	during(t, wasmoptest.Call{Readable: []any{pod("other", "d", ``)}}, func(ctx *wasmop.Context, _ *parent) {
		_, err := ctx.Cluster().Namespace("other").Get("v1", "Pod", "d", &struct{ Kind int }{})
		expect(t, err, &wasmop.Error{Kind: wasmop.Invalid, Message: "the plugin's type does not fit Pod.Kind: expected int, found string"})
	})
}

func TestAComparisonNamesTheFieldsThatWouldChange(t *testing.T) {
	health := &wasmop.Health{State: wasmop.Degraded}
	call := wasmoptest.Call{Children: []wasmop.Child{{Object: pod("own", "a", `"same": "1", "extra": "1"`), Health: health}}}
	during(t, call, func(ctx *wasmop.Context, _ *parent) {
		got, _ := ctx.Compare(wasmop.Object{
			Manifest: pod("own", "a", `"same": "1", "x.io/y": "1", "kept": "1"`), KeepLive: []string{"/metadata/labels/kept"},
		})
		expect(t, got, wasmop.Comparison{Exists: true, Changed: []string{"/metadata/labels/x.io~1y"}, Health: health})
		got, _ = ctx.Compare(wasmop.Object{Manifest: pod("own", "b", ``)})
		expect(t, got, wasmop.Comparison{})
	})
}

func TestASourceIsReadAndShownToATool(t *testing.T) {
	call := wasmoptest.Call{
		Sources: []wasmoptest.Revision{{URL: "u", Revision: "main", Resolved: "c1", Files: map[string]string{"a/b/c": "1", "a/d": "2"}}},
		Tools: map[string]wasmoptest.Tool{
			"show": func(files map[string]string, arguments wasmop.JSON) ([]byte, error) {
				return fmt.Appendf(nil, "%v %s", files, arguments), nil
			},
			"needy": func(map[string]string, wasmop.JSON) ([]byte, error) {
				return nil, &wasmop.ToolError{Needs: []string{"v"}}
			},
		},
	}
	during(t, call, func(ctx *wasmop.Context, _ *parent) {
		source := wasmop.Source{URL: "u"}
		_, err := ctx.Resolve(source, "next")
		expect(t, kindOf(err), "not-found")
		commit, _ := ctx.Resolve(source, "main")
		tree, _ := ctx.Open(source, commit)
		all, _ := tree.Entries("", true)
		inside, _ := tree.Entries("a/", false)
		expect(t, fmt.Sprint(all, inside), "[{a directory} {a/b directory} {a/b/c file} {a/d file}] [{b directory} {d file}]")
		content, _ := tree.ReadFile("./a/d")
		expect(t, string(content), "2")

		output, _ := ctx.RunTool("show", []wasmop.Mount{{Path: "/s/a/d", File: []byte("3")}, {Path: "/s", Tree: tree}}, []int{1})
		expect(t, string(output), "map[/s/a/b/c:1 /s/a/d:3] [1]")
		output, _ = ctx.RunTool("show", []wasmop.Mount{{Path: "/s/a", Tree: tree}, {Path: "/s", Tree: tree}}, []int{1})
		expect(t, string(output), "map[/s/a/a/b/c:1 /s/a/a/d:2] [1]")
		_, err = ctx.RunTool("needy", nil, nil)
		expect(t, err, &wasmop.ToolError{Needs: []string{"v"}})
		_, err = ctx.RunTool("absent", nil, nil)
		expect(t, kindOf(err), "not-found")
	})
}

func TestHTTPReachesTheHandlerWithoutHopByHopHeaders(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["X-Many"] = []string{"1", "2"}
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprint(w, r.URL, " ", r.Header, " ")
		io.Copy(w, r.Body)
	})
	during(t, wasmoptest.Call{HTTP: handler}, func(ctx *wasmop.Context, _ *parent) {
		request, _ := http.NewRequest("POST", "https://example.com?q=a%20b", strings.NewReader("é"))
		request.Header = http.Header{"Connection": {"close"}, "X-One": {"1"}}
		response, err := wasmophttp.Client(ctx).Do(request)
		expect(t, err, nil)
		body, _ := io.ReadAll(response.Body)
		expect(t, fmt.Sprint(response.StatusCode, response.Header["X-Many"], string(body)), "418 [1 2]https://example.com/?q=a%20b map[X-One:[1]] é")
	})
	during(t, wasmoptest.Call{}, func(ctx *wasmop.Context, _ *parent) {
		_, err := wasmophttp.Client(ctx).Get("https://example.com")
		expect(t, kindOf(err), "unavailable")
	})
}

func TestTimeChanceAndLogsAreTheSameOnEveryRun(t *testing.T) {
	now := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	var drawn []string
	for range 2 {
		during(t, wasmoptest.Call{Now: now, PodLogs: map[string]string{"p": "1\n2\n3\n"}}, func(ctx *wasmop.Context, _ *parent) {
			expect(t, ctx.Now(), now)
			log, _ := ctx.Cluster().PodLog("p", wasmop.PodLogOptions{TailLines: 2})
			expect(t, log, "2\n3\n")
			drawn = append(drawn, ctx.RandomText(20), ctx.RandomText(20))
		})
	}
	expect(t, []any{len(drawn[0]), drawn[0] == drawn[1], drawn[:2]}, []any{20, false, drawn[2:]})
}

func TestAFieldIsFoundThroughKeysAndIndexes(t *testing.T) {
	manifest := wasmop.Map{"ports": []struct{ Port int64 }{{1}, {9007199254740993}}}
	expect(t, wasmoptest.Field[int64](t, manifest, "ports", 1, "Port"), int64(9007199254740993))
}
