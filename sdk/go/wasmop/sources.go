package wasmop

import (
	"strings"

	"wasmop.dev/sdk/internal/wire"
)

// Source is where files come from. Its URL needs a sources grant.
type Source struct {
	Kind SourceKind `json:"-"`
	URL  string     `json:"-"`
	// Chart is the name of a chart.
	Chart string `json:"chart,omitzero"`
	// SingleFile says that the URL is that of one file, whatever the kind. Its tree holds it as "content".
	SingleFile bool `json:"singleFile,omitzero"`
	// TagPrefix makes a semver range choose among the tags that start with it.
	TagPrefix string `json:"tagPrefix,omitzero"`
	// PollSeconds is how often a resolved revision is looked up again: nil for 180, 0 for never.
	PollSeconds *int `json:"pollSeconds,omitzero"`
	// Refresh asks the server now instead of using the last poll.
	Refresh bool `json:"refresh,omitzero"`
	// Insecure skips checking the server's certificate or host key.
	Insecure bool `json:"insecure,omitzero"`
	// KnownHosts has SSH host keys, as in a known_hosts file.
	KnownHosts string `json:"knownHosts,omitzero"`
	// CA has PEM certificates to trust, where they are no secret.
	CA          string            `json:"ca,omitzero"`
	Credentials SourceCredentials `json:"credentials,omitzero"`
	// Submodules puts a commit's git submodules in its tree. One that cannot be read is listed as a
	// Submodule, and looking inside it fails with the cause.
	Submodules bool `json:"submodules,omitzero"`
	// Proxy takes the place of the one that the host's environment names.
	Proxy SourceProxy `json:"proxy,omitzero"`
}

// SourceProxy is a proxy that a Secret names. Its URL needs a sources grant too.
type SourceProxy struct {
	Secret SecretName `json:"secret"`
	// URL points to its URL, with any user and password.
	URL SecretValue `json:"url"`
	// NoProxy has the hosts that are reached directly, as in NO_PROXY.
	NoProxy string `json:"noProxy,omitzero"`
}

// SourceKind is how a URL is read.
type SourceKind uint8

const (
	// Git is a git repository.
	Git SourceKind = iota
	// Chart is a chart in an HTTP chart repository or under an oci:// URL.
	Chart
	// OCI is an OCI artifact whose layer is a tar archive.
	OCI
)

func (k SourceKind) String() string { return nameOf(k, "git", "chart", "oci") }

// SourceCredentials has references into a Secret under the read grant.
type SourceCredentials struct {
	Secret            SecretName  `json:"secret"`
	Username          SecretValue `json:"username,omitzero"`
	Password          SecretValue `json:"password,omitzero"`
	Token             SecretValue `json:"token,omitzero"`
	SSHPrivateKey     SecretValue `json:"sshPrivateKey,omitzero"`
	SSHPassphrase     SecretValue `json:"sshPassphrase,omitzero"`
	CA                SecretValue `json:"ca,omitzero"`
	ClientCertificate SecretValue `json:"clientCertificate,omitzero"`
	ClientKey         SecretValue `json:"clientKey,omitzero"`
	// GitHubApp is for git over HTTP(S), where there is no password or token.
	GitHubApp GitHubApp `json:"githubApp,omitzero"`
}

// Tree is an opened commit, chart or artifact, or the packed files.
type Tree struct {
	host   wire.Host
	handle string
}

// Entry is a file or folder in a tree.
type Entry struct {
	// Path is relative to the folder that was listed.
	Path string
	Kind EntryKind
}

// EntryKind is what a path names, after following symbolic links inside the tree.
type EntryKind uint8

// The kinds of an [Entry]. Only a file can be read, and only a directory listed.
const (
	File EntryKind = iota
	Directory
	OutsideLink
	BrokenLink
	Submodule
)

func (k EntryKind) String() string {
	return nameOf(k, "file", "directory", "outside-link", "broken-link", "submodule")
}

// Mount is what a tool sees at an absolute path: Tree, or if that is nil, a file. Of mounts that
// overlap, the longer path wins.
type Mount struct {
	Path string
	Tree *Tree
	File []byte
}

// ToolError is a tool's own refusal. If the plugin returns it, it is a permanent failure.
type ToolError struct {
	// Message says why the tool rejected its input, if Needs is empty.
	Message string
	// Needs has sources, in a form that the tool documents, to open and mount before running it again.
	Needs []string
}

func (e *ToolError) Error() string {
	if len(e.Needs) > 0 {
		return "the tool needs " + strings.Join(e.Needs, ", ")
	}
	return e.Message
}

func (s Source) encode() wire.Source {
	return wire.Source{Kind: uint8(s.Kind), URL: s.URL, Options: options(s)}
}

// Resolve turns a branch, tag, ref or semver range into a commit, chart version or digest. When
// the answer changes, the parent is reconciled.
func (c *Context) Resolve(source Source, revision string) (string, error) {
	return unpack(c.host().Resolve(source.encode(), revision))
}

// Open opens what [Context.Resolve] gave.
func (c *Context) Open(source Source, resolved string) (*Tree, error) {
	handle, err := unpack(c.host().Open(source.encode(), resolved))
	if err != nil {
		return nil, err
	}
	return &Tree{c.host(), handle}, nil
}

// Packed gives the files that are packed with the plugin. They need no grant.
func (c *Context) Packed() *Tree { return &Tree{c.host(), wire.Packed} }

// Entries gives what a folder holds, sorted by path. "" is the root.
func (t *Tree) Entries(folder string, recursive bool) ([]Entry, error) {
	entries, err := unpack(t.host.Entries(t.handle, folder, recursive))
	return each(entries, func(entry wire.Entry) Entry { return Entry{entry.Path, EntryKind(entry.Kind)} }), err
}

// ReadFile gives a file's content.
func (t *Tree) ReadFile(path string) ([]byte, error) { return unpack(t.host.Read(t.handle, path)) }

// RunTool runs one of the Reconciler's tools, with arguments that marshal to JSON. An [Error] says
// that it could not be run; a [ToolError] is the tool's own answer.
func (c *Context) RunTool(name string, mounts []Mount, arguments any) ([]byte, error) {
	var e encoder
	encoded := e.encode("the tool's arguments", arguments)
	if e.err != nil {
		return nil, e.err
	}
	result, err := unpack(c.host().Run(name, each(mounts, Mount.encode), encoded))
	if result.Case == wire.Failed {
		return nil, &ToolError{result.Err.Failed, result.Err.Needs}
	}
	return result.Ok, err
}

func (m Mount) encode() wire.Mount {
	if m.Tree != nil {
		return wire.Mount{Path: m.Path, Content: wire.Content{Tree: m.Tree.handle}}
	}
	return wire.Mount{Path: m.Path, Content: wire.Content{Case: wire.FileContent, File: m.File}}
}
