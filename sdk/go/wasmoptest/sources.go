package wasmoptest

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"wasmop.dev/sdk/internal/wire"
	"wasmop.dev/sdk/wasmop"
)

func (w *world) Resolve(source wire.Source, revision string) wire.Answer[string] {
	for _, known := range w.Sources {
		if known.URL == source.URL && (known.Revision == revision || known.Resolved == revision) {
			return wire.Answer[string]{Ok: known.Resolved}
		}
	}
	return missing[string](revision + " of " + source.URL)
}

// A tree's handle is its index in Sources.
func (w *world) Open(source wire.Source, resolved string) wire.Answer[string] {
	for index, known := range w.Sources {
		if known.URL == source.URL && known.Resolved == resolved {
			return wire.Answer[string]{Ok: strconv.Itoa(index)}
		}
	}
	return missing[string](resolved + " of " + source.URL)
}

// files gives a tree's files as if it were mounted at a folder.
func (w *world) files(tree, folder string) map[string]string {
	index, _ := strconv.Atoi(tree)
	files := map[string]string{}
	for name, content := range w.Sources[index].Files {
		files[path.Join(folder, name)] = content
	}
	return files
}

func (w *world) Entries(tree, folder string, recursive bool) (answer wire.Answer[[]wire.Entry]) {
	prefix := strings.TrimSuffix(path.Join("/", folder), "/") + "/"
	kinds := map[string]wasmop.EntryKind{}
	for name := range w.files(tree, "/") {
		if name, inside := strings.CutPrefix(name, prefix); inside {
			kinds[name] = wasmop.File
			for above := path.Dir(name); above != "."; above = path.Dir(above) {
				kinds[above] = wasmop.Directory
			}
		}
	}
	if len(kinds) == 0 && prefix != "/" {
		return missing[[]wire.Entry](folder)
	}
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		if recursive || !strings.Contains(name, "/") {
			answer.Ok = append(answer.Ok, wire.Entry{Path: name, Kind: uint8(kinds[name])})
		}
	}
	return answer
}

func (w *world) Read(tree, name string) wire.Answer[[]byte] {
	content, found := w.files(tree, "/")[path.Join("/", name)]
	if !found {
		return missing[[]byte](name)
	}
	return wire.Answer[[]byte]{Ok: []byte(content)}
}

func (w *world) Run(name string, mounts []wire.Mount, arguments wire.JSON) (answer wire.Answer[wire.ToolResult]) {
	tool, found := w.Tools[name]
	if !found {
		return missing[wire.ToolResult]("the tool " + name)
	}
	slices.SortStableFunc(mounts, func(a, b wire.Mount) int { return len(a.Path) - len(b.Path) })
	files := map[string]string{}
	for _, mount := range mounts {
		if mount.Content.Case == wire.FileContent {
			files[mount.Path] = string(mount.Content.File)
		} else {
			maps.Copy(files, w.files(mount.Content.Tree, mount.Path))
		}
	}
	output, err := tool(files, wasmop.JSON(arguments))
	if refusal, is := errors.AsType[*wasmop.ToolError](err); is && len(refusal.Needs) > 0 {
		answer.Ok = wire.ToolResult{Case: wire.Failed, Err: wire.ToolError{Case: wire.ToolNeeds, Needs: refusal.Needs}}
	} else if err != nil {
		answer.Ok = wire.ToolResult{Case: wire.Failed, Err: wire.ToolError{Failed: err.Error()}}
	} else {
		answer.Ok.Ok = output
	}
	return answer
}
