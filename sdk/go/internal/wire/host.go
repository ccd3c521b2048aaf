package wire

import "context"

// Guest is what a plugin exports.
type Guest interface {
	Describe(target *Kind, config JSON) Result[Description, string]
	Reconcile(host Host, request Request) Result[Response, Failure]
	Finalize(host Host, request Request) Result[Finalization, Failure]
}

// Host is what a plugin imports. An empty namespace is the parent's.
type Host interface {
	Get(kind Kind, namespace, name string, options JSON) Answer[*JSON]
	List(kind Kind, namespace, selector string, options JSON) Answer[[]JSON]
	Discover(options JSON) Answer[Discovery]
	Compare(object Object) Answer[Comparison]
	PodLog(namespace, pod string, options JSON) Answer[string]
	Resolve(source Source, revision string) Answer[string]
	Open(source Source, resolved string) Answer[string]
	Entries(tree, folder string, recursive bool) Answer[[]Entry]
	Read(tree, path string) Answer[[]byte]
	Run(tool string, mounts []Mount, arguments JSON) Answer[ToolResult]
	Send(request HTTPRequest) Answer[HTTPResponse]
	Log(level uint8, message string, fields []LogField)
	NowMillis() uint64
	RandomBytes(count uint32) []byte
}

// ParseParent fills a *wasmop.Parent. Package wasmop sets it, to share that with wasmoptest alone.
var ParseParent func(object JSON, into any) error

type hostKey struct{}

// WithHost gives a context that carries the host.
func WithHost(ctx context.Context, host Host) context.Context {
	return context.WithValue(ctx, hostKey{}, host)
}

// HostOf gives the host that a context carries.
func HostOf(ctx context.Context) Host { return ctx.Value(hostKey{}).(Host) }
