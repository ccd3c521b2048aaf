// Package wire mirrors the types of wit/, field for field and in the same order.
//
// A struct is a record, a pointer an option, a slice a list and a uint8 an enum. A struct whose
// first field is a [Case] is a variant.
package wire

// JSON is JSON text.
type JSON []byte

// Case says which payload of a variant counts. The fields after it are the payloads of the cases
// 0, 1 and so on, unless a `case` tag gives the number.
type Case uint8

// Result is a result, whose Case is 0 or [Failed].
type Result[T, E any] struct {
	Case Case
	Ok   T
	Err  E
}

// Failed is the Case of a Result that holds Err.
const Failed Case = 1

// Answer is what most imports give.
type Answer[T any] = Result[T, Error]

// Refuse makes an Answer that holds an error.
func Refuse[T any](kind uint8, message string) Answer[T] {
	return Answer[T]{Case: Failed, Err: Error{kind, message}}
}

// The kinds of an Error.
const (
	Denied = iota
	NotFound
	Invalid
	Unavailable
)

type Error struct {
	Kind    uint8
	Message string
}

type Kind struct{ APIVersion, Kind string }

type ObjectName struct {
	Kind      Kind
	Namespace *string
	Name      string
}

type Health struct {
	State   uint8
	Message string
}

type Object struct {
	Manifest JSON
	Mode     uint8
	Options  JSON
}

type Description struct {
	Name, Version string
	CRDs          []JSON
	Permissions   JSON
	Finalizes     bool
	StatusWriter  uint8
	Options       JSON
}

type Child struct {
	Object  JSON
	Health  *Health
	Options JSON
}

type Outcome struct {
	Name    ObjectName
	Effect  uint8
	Message string
	Options JSON
}

type Request struct {
	Parent, Config JSON
	Children       []Child
	LastPass       *[]Outcome
	Options        JSON
}

type Event struct {
	Warning         bool
	Reason, Message string
}

type Response struct {
	Objects            []Object
	Status             *JSON
	Health             *Health
	Events             []Event
	RequeueAfterMillis *uint64
	ParentPatch        *JSON
	Options            JSON
}

type Failure struct {
	Message   string
	Permanent bool
	Status    *JSON
	Events    []Event
	Options   JSON
}

type Finalization struct {
	Response Response
	Done     bool
}

type Review struct {
	Operation         string
	Object, OldObject *JSON
	User              JSON
	DryRun            bool
	Config, Options   JSON
}

type Verdict struct {
	Object   *JSON
	Refusal  *string
	Warnings []string
	Options  JSON
}

type Comparison struct {
	Exists  bool
	Changed []string
	Health  *Health
}

type ServedKind struct {
	APIVersion, Kind, Plural string
	Namespaced               bool
}

type Discovery struct {
	Version string
	Kinds   []ServedKind
}

type Source struct {
	Kind    uint8
	URL     string
	Options JSON
}

type Entry struct {
	Path string
	Kind uint8
}

// FileContent is the Case of a Content that holds File.
const FileContent Case = 1

type Content struct {
	Case Case
	Tree string
	File []byte
}

type Mount struct {
	Path    string
	Content Content
}

// ToolNeeds is the Case of a ToolError that holds Needs.
const ToolNeeds Case = 1

type ToolError struct {
	Case   Case
	Failed string
	Needs  []string
}

type ToolResult = Result[[]byte, ToolError]

type LogField struct{ Key, Value string }

// Header is one value of an HTTP header.
type Header struct {
	Name  string
	Value []byte
}

// HTTPRequest is a whole request, which [Host.Send] turns into calls of wasi:http.
type HTTPRequest struct {
	Method, Scheme, Authority, Path string
	Headers                         []Header
	Body                            []byte
}

type HTTPResponse struct {
	Status  int
	Headers []Header
	Body    []byte
}
