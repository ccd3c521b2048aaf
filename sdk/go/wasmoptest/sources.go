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
	given := w.Packed
	if index, err := strconv.Atoi(tree); err == nil {
		given = w.Sources[index].Files
	}
	files := map[string]string{}
	for name, content := range given {
		files[path.Join(folder, name)] = content
	}
	return files
}

// locate follows a path as a file system would, and gives the absolute path that it names.
func locate(files map[string]string, name string) (at string, refusal *wire.Error) {
	at = "/"
	for step := range strings.SplitSeq(name, "/") {
		if step == "" || step == "." {
			continue
		}
		if step == ".." && at == "/" {
			return "", &wire.Error{Kind: wire.Invalid, Message: name + " leaves the source"}
		}
		_, wasFile := files[at]
		at = path.Join(at, step)
		leadsToFile := func(file string) bool { return isWithin(file, at) }
		if wasFile || at != "/" && !slices.ContainsFunc(slices.Collect(maps.Keys(files)), leadsToFile) {
			return "", &wire.Error{Kind: wire.NotFound, Message: name + " does not exist"}
		}
	}
	return at, nil
}

func isWithin(name, folder string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}

func (w *world) Entries(tree, folder string, recursive bool) (answer wire.Answer[[]wire.Entry]) {
	files := w.files(tree, "/")
	at, refusal := locate(files, folder)
	if refusal != nil {
		return wire.Refuse[[]wire.Entry](refusal.Kind, refusal.Message)
	}
	if _, isFile := files[at]; isFile {
		return wire.Refuse[[]wire.Entry](wire.Invalid, folder+" is not a folder")
	}
	kinds := map[string]wasmop.EntryKind{}
	for name := range files {
		if name, inside := strings.CutPrefix(name, strings.TrimSuffix(at, "/")+"/"); inside {
			kinds[name] = wasmop.File
			for above := path.Dir(name); above != "."; above = path.Dir(above) {
				kinds[above] = wasmop.Directory
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		if recursive || !strings.Contains(name, "/") {
			answer.Ok = append(answer.Ok, wire.Entry{Path: name, Kind: uint8(kinds[name])})
		}
	}
	return answer
}

func (w *world) Read(tree, name string) wire.Answer[[]byte] {
	files := w.files(tree, "/")
	at, refusal := locate(files, name)
	if refusal != nil {
		return wire.Refuse[[]byte](refusal.Kind, refusal.Message)
	}
	content, isFile := files[at]
	if !isFile {
		return wire.Refuse[[]byte](wire.Invalid, name+" is not a file")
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
		if !path.IsAbs(mount.Path) {
			return wire.Refuse[wire.ToolResult](wire.Invalid, "the mount `"+mount.Path+"` must have an absolute path")
		}
		at := path.Clean(mount.Path)
		maps.DeleteFunc(files, func(name, _ string) bool { return isWithin(name, at) })
		if mount.Content.Case == wire.FileContent {
			files[at] = string(mount.Content.File)
		} else {
			maps.Copy(files, w.files(mount.Content.Tree, at))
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
