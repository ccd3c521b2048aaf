package wire

import "context"

// Guest is what a plugin exports.
type Guest interface {
	Describe(target *Kind, config JSON) Result[Description, string]
	Reconcile(host Host, request Request) Result[Response, Failure]
	Finalize(host Host, request Request) Result[Finalization, Failure]
	Admit(host Host, mutating bool, review Review) Result[Verdict, string]
	Convert(host Host, object JSON, apiVersion string, config JSON) Result[JSON, string]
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

// Packed is the tree of the files that are packed with the plugin.
const Packed = "packed"

// Imports is the real host in a sandbox. Outside one, it has an empty tree and nothing else.
var Imports Host = noFiles{}

type noFiles struct{ Host }

func (noFiles) Entries(_, folder string, _ bool) Answer[[]Entry] {
	if folder == "" {
		return Answer[[]Entry]{}
	}
	return Refuse[[]Entry](NotFound, folder+" does not exist")
}

func (noFiles) Read(_, path string) Answer[[]byte] {
	return Refuse[[]byte](NotFound, path+" does not exist")
}

// Package wasmop sets these, to share them with wasmoptest alone.
var (
	// ParseParent fills a *wasmop.Parent.
	ParseParent func(object JSON, into any) error
	// GuestOf takes a wasmop.Plugin.
	GuestOf func(plugin any) Guest
	// Describe takes a wasmop.Plugin, and gives a *wasmop.Description for its own kind.
	Describe func(plugin any, host Host, config JSON) (any, error)
)

type hostKey struct{}

// WithHost gives a context that carries the host.
func WithHost(ctx context.Context, host Host) context.Context {
	return context.WithValue(ctx, hostKey{}, host)
}

// HostOf gives the host that a context carries.
func HostOf(ctx context.Context) Host { return ctx.Value(hostKey{}).(Host) }
