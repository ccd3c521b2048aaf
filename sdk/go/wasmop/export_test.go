package wasmop

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"wasmop.dev/sdk/internal/wire"
)

type spec struct {
	Big   int64 `json:"big,omitempty"`
	Ports []struct {
		Port uint16 `json:"port"`
	} `json:"ports,omitempty"`
	Extra Map `json:"extra,omitempty"`
}

type status struct {
	Count int `json:"count"`
}

type (
	parent   = Parent[spec, status]
	response = Response[status]
)

type logRecorder struct {
	wire.Host
	lines []string
}

func (r *logRecorder) Log(level uint8, message string, fields []wire.LogField) {
	r.lines = append(r.lines, fmt.Sprint(level, " ", message, " ", fields))
}

func call(object string, reconcile func(*Context, *parent) (*response, error)) wire.Result[wire.Response, wire.Failure] {
	return guest[spec, status]{Plugin[spec, status]{Reconcile: reconcile}}.Reconcile(nil, wire.Request{Parent: wire.JSON(object)})
}

func returning(r *response, err error) wire.Result[wire.Response, wire.Failure] {
	return call(`{}`, func(*Context, *parent) (*response, error) { return r, err })
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestLargeIntegersStayExactTypedOrNot(t *testing.T) {
	result := call(`{"spec": {"big": 9007199254740993, "extra": {"n": [-9223372036854775807]}}}`,
		func(_ *Context, p *parent) (*response, error) {
			return &response{Objects: []Object{{Manifest: p.Spec}}}, nil
		})
	expect(t, string(result.Ok.Objects[0].Manifest), `{"big":9007199254740993,"extra":{"n":[-9223372036854775807]}}`)
}

func TestASpecThatDoesNotFitFailsForGoodAndNamesTheField(t *testing.T) {
	failure := call(`{"spec": {"ports": [{"port": 70000}]}}`, nil).Err
	expect(t, failure.Message, "spec.ports.port: expected uint16, found number 70000")
	expect(t, failure.Permanent, true)
	expect(t, string(failure.Options), `{"reason":"InvalidSpec"}`)
}

func TestAStatusThatDoesNotFitIsEmpty(t *testing.T) {
	for text, want := range map[string]int{`{"count": 2}`: 2, `{"count": "2"}`: 0, `null`: 0} {
		var parsed parent
		err := parsed.parse(JSON(`{"metadata": {"name": "a"}, "status": ` + text + `}`))
		expect(t, err, nil)
		expect(t, parsed, parent{Metadata: Metadata{Name: "a"}, Status: status{want}})
	}
}

func TestAnEmptyResponseSetsNothing(t *testing.T) {
	expect(t, returning(&response{ParentPatch: Map(nil)}, nil).Ok, wire.Response{Events: []wire.Event{}, Options: wire.JSON("{}")})
}

func TestAResponseCrossesWhole(t *testing.T) {
	got := returning(&response{
		Objects:        []Object{{Manifest: JSON(`{"a": 1}`), Mode: Release, Wave: -1}},
		Status:         &status{},
		Health:         &Health{Degraded, "why"},
		Events:         []Event{{true, "Reason", "what"}},
		RequeueAfter:   time.Microsecond,
		ParentPatch:    Map{"spec": nil},
		WithoutPruning: true,
		RefuseAction:   "no",
	}, nil)
	expect(t, got.Ok, wire.Response{
		Objects:            []wire.Object{{Manifest: wire.JSON(`{"a":1}`), Mode: 4, Options: wire.JSON(`{"wave":-1}`)}},
		Status:             new(wire.JSON(`{"count":0}`)),
		Health:             &wire.Health{State: 4, Message: "why"},
		Events:             []wire.Event{{Warning: true, Reason: "Reason", Message: "what"}},
		RequeueAfterMillis: new(uint64(1)),
		ParentPatch:        new(wire.JSON(`{"spec":null}`)),
		Options:            wire.JSON(`{"prune":false,"refuseAction":"no"}`),
	})
}

func TestAResponseThatCannotBeSentFailsInsteadOfPruning(t *testing.T) {
	for want, r := range map[string]*response{
		"Reconcile returned neither a response nor an error": nil,
		"Objects[1]: json: unsupported type: func()":         {Objects: []Object{{Manifest: Map{}}, {Manifest: func() {}}}},
	} {
		result := returning(r, nil)
		expect(t, []any{result.Case, result.Err.Message}, []any{wire.Failed, want})
	}
}

func TestAWrappedErrorDecidesWhetherToRetry(t *testing.T) {
	for _, want := range []struct {
		err       error
		permanent bool
		options   string
	}{
		{errors.New("x"), false, `{}`},
		{Permanentf("%w", errors.New("x")), true, `{}`},
		{&Failure{Message: "x", Reason: "Own"}, false, `{"reason":"Own"}`},
		{&Error{Denied, "x"}, false, `{"reason":"Forbidden"}`},
		{&Error{Invalid, "x"}, true, `{}`},
		{&Error{Unavailable, "x"}, false, `{}`},
		{&ToolError{Message: "x"}, true, `{}`},
	} {
		got := returning(nil, fmt.Errorf("step: %w", want.err)).Err
		expect(t, []any{got.Message, got.Permanent, string(got.Options)}, []any{"step: x", want.permanent, want.options})
	}
}

func TestAPanicIsATransientFailureWithItsLine(t *testing.T) {
	var line int
	failure := call(`{}`, func(_ *Context, p *parent) (*response, error) {
		_, _, line, _ = runtime.Caller(0)
		p.Labels["a"] = "b"
		return nil, nil
	}).Err
	want := fmt.Sprintf("export_test.go:%d: assignment to entry in nil map", line+1)
	if failure.Permanent || !strings.HasSuffix(failure.Message, want) {
		t.Errorf("got %+v", failure)
	}
}

func TestTheContextHasTheWholeRequest(t *testing.T) {
	far := wire.JSON(`{"wave": 2, "cluster": {"secret": {"name": "s"}}, "later": true}`)
	cluster := &Cluster{Secret: SecretName{Name: "s"}}
	child := wire.JSON(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "n": 1}`)
	ctx, err := newContext(nil, wire.Request{
		Children: []wire.Child{{Object: child, Health: &wire.Health{State: 2}, Options: far}},
		LastPass: &[]wire.Outcome{{
			Name:   wire.ObjectName{Kind: wire.Kind{APIVersion: "v1", Kind: "Pod"}, Namespace: new("n"), Name: "a"},
			Effect: 4, Message: "why", Options: far,
		}},
		Options: wire.JSON(`{"unobserved": "down", "action": {"id": "1", "name": "sync", "arguments": {}}}`),
	})
	expect(t, err, nil)
	expect(t, ctx.Children, []Child{{JSON(child), &Health{State: Progressing}, cluster, 2, false}})
	expect(t, ctx.LastPass, []Outcome{{"v1", "Pod", "n", "a", cluster, Refused, "why"}})
	expect(t, []any{ctx.Unobserved, ctx.Action}, []any{"down", &Action{ID: "1", Name: "sync", Arguments: JSON("{}")}})

	var pod struct{ N int }
	found, err := ctx.Child("v1", "Service", "a", &pod)
	expect(t, []any{found, err, pod.N}, []any{false, nil, 0})
	found, err = ctx.Child("v1", "Pod", "a", &pod)
	expect(t, []any{found, err, pod.N}, []any{true, nil, 1})
}

func TestNoLastPassDiffersFromAnEmptyOne(t *testing.T) {
	first, _ := newContext(nil, wire.Request{})
	later, _ := newContext(nil, wire.Request{LastPass: new([]wire.Outcome)})
	expect(t, []bool{first.LastPass == nil, later.LastPass == nil}, []bool{true, false})
}

func TestLogGroupsBecomePrefixes(t *testing.T) {
	host := &logRecorder{}
	log := slog.New(logHandler{host: host}).With("a", 1)
	log.WithGroup("g").Warn("first", "b", true, slog.Group("h", "c", "x"))
	log.Debug("second")
	log.Error("third")
	expect(t, host.lines, []string{"2 first [{a 1} {g.b true} {g.h.c x}]", "0 second [{a 1}]", "3 third [{a 1}]"})
}

func TestWaitingGivesItsReasonAndPrunesNothing(t *testing.T) {
	got := call("{}", func(*Context, *parent) (*response, error) { return Wait[status]("no key yet"), nil }).Ok
	expect(t, got.Health, &wire.Health{State: uint8(Progressing), Message: "no key yet"})
	expect(t, string(got.Options), `{"prune":false}`)
}
