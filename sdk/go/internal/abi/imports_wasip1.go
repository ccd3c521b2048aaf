package abi

import "wasmop.dev/sdk/internal/wire"

// imports is the real host. Records and options are flattened into parameters.
type imports struct{}

//go:wasmimport wasmop:plugin/cluster@1.0.0 get
func get(apiVersion, kind string, hasNamespace bool, namespace, name, options string, out uint32)

func (imports) Get(kind wire.Kind, namespace, name string, options wire.JSON) wire.Answer[*wire.JSON] {
	return cross[wire.Answer[*wire.JSON]](func(out uint32) {
		get(valid(kind.APIVersion), valid(kind.Kind), namespace != "", valid(namespace), valid(name), text(options), out)
	})
}

//go:wasmimport wasmop:plugin/cluster@1.0.0 list
func list(apiVersion, kind string, hasNamespace bool, namespace, selector, options string, out uint32)

func (imports) List(kind wire.Kind, namespace, selector string, options wire.JSON) wire.Answer[[]wire.JSON] {
	return cross[wire.Answer[[]wire.JSON]](func(out uint32) {
		list(valid(kind.APIVersion), valid(kind.Kind), namespace != "", valid(namespace), valid(selector), text(options), out)
	})
}

//go:wasmimport wasmop:plugin/cluster@1.0.0 discover
func discover(options string, out uint32)

func (imports) Discover(options wire.JSON) wire.Answer[wire.Discovery] {
	return cross[wire.Answer[wire.Discovery]](func(out uint32) { discover(text(options), out) })
}

//go:wasmimport wasmop:plugin/cluster@1.0.0 compare
func compare(manifest string, mode uint32, options string, out uint32)

func (imports) Compare(object wire.Object) wire.Answer[wire.Comparison] {
	return cross[wire.Answer[wire.Comparison]](func(out uint32) {
		compare(text(object.Manifest), uint32(object.Mode), text(object.Options), out)
	})
}

//go:wasmimport wasmop:plugin/cluster@1.0.0 pod-log
func podLog(hasNamespace bool, namespace, pod, options string, out uint32)

func (imports) PodLog(namespace, pod string, options wire.JSON) wire.Answer[string] {
	return cross[wire.Answer[string]](func(out uint32) {
		podLog(namespace != "", valid(namespace), valid(pod), text(options), out)
	})
}

//go:wasmimport wasmop:plugin/sources@1.0.0 resolve
func resolve(kind uint32, url, options, revision string, out uint32)

func (imports) Resolve(source wire.Source, revision string) wire.Answer[string] {
	return cross[wire.Answer[string]](func(out uint32) {
		resolve(uint32(source.Kind), valid(source.URL), text(source.Options), valid(revision), out)
	})
}

//go:wasmimport wasmop:plugin/sources@1.0.0 open
func open(kind uint32, url, options, resolved string, out uint32)

func (imports) Open(source wire.Source, resolved string) wire.Answer[string] {
	return cross[wire.Answer[string]](func(out uint32) {
		open(uint32(source.Kind), valid(source.URL), text(source.Options), valid(resolved), out)
	})
}

//go:wasmimport wasmop:plugin/sources@1.0.0 entries
func entries(tree, folder string, recursive bool, out uint32)

func (imports) Entries(tree, folder string, recursive bool) wire.Answer[[]wire.Entry] {
	return cross[wire.Answer[[]wire.Entry]](func(out uint32) { entries(tree, valid(folder), recursive, out) })
}

//go:wasmimport wasmop:plugin/sources@1.0.0 read
func read(tree, path string, out uint32)

func (imports) Read(tree, path string) wire.Answer[[]byte] {
	return cross[wire.Answer[[]byte]](func(out uint32) { read(tree, valid(path), out) })
}

//go:wasmimport wasmop:plugin/tools@1.0.0 run
func run(tool string, mounts, count uint32, arguments string, out uint32)

func (imports) Run(tool string, mounts []wire.Mount, arguments wire.JSON) wire.Answer[wire.ToolResult] {
	return cross[wire.Answer[wire.ToolResult]](func(out uint32) {
		address, count := send(mounts)
		run(valid(tool), address, count, text(arguments), out)
	})
}

//go:wasmimport wasmop:plugin/log@1.0.0 write
func writeLog(level uint32, message string, fields, count uint32)

func (imports) Log(level uint8, message string, fields []wire.LogField) {
	cross[struct{}](func(uint32) {
		address, count := send(fields)
		writeLog(uint32(level), valid(message), address, count)
	})
}

//go:wasmimport wasmop:plugin/clock@1.0.0 now-millis
func nowMillis() uint64

func (imports) NowMillis() uint64 { return nowMillis() }

//go:wasmimport wasmop:plugin/random@1.0.0 bytes
func randomBytes(count, out uint32)

func (imports) RandomBytes(count uint32) []byte {
	return cross[[]byte](func(out uint32) { randomBytes(count, out) })
}
