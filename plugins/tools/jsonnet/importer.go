package main

import (
	"bytes"
	"fmt"
	"path"
	"slices"

	"github.com/google/go-jsonnet"

	"wasmop.dev/tools/guest"
)

// importer looks where Jsonnet's own would, but only within the repository.
type importer struct {
	// Tried in order, after the folder of the importing file.
	folders []string
	// The library wants the same Contents each time that it asks for a file.
	read map[string]jsonnet.Contents
}

func newImporter(folder string, libs []string) (*importer, error) {
	folders := []string{folder}
	for index, lib := range libs {
		inside, err := guest.Join(guest.MountOf(folder), lib)
		if err != nil {
			return nil, fmt.Errorf("libs[%d]: %w", index, err)
		}
		folders = append(folders, inside)
	}
	slices.Reverse(folders)
	return &importer{folders, map[string]jsonnet.Contents{}}, nil
}

func (i *importer) Import(from, name string) (jsonnet.Contents, string, error) {
	if path.IsAbs(name) {
		return jsonnet.Contents{}, "", fmt.Errorf("cannot import %s: give a relative path in the repository", name)
	}
	folders := i.folders
	// The code of a variable is in no file.
	if from != "" {
		folders = append([]string{path.Dir(from)}, folders...)
	}
	why := "there is no such file beside the importing one, in the source's folder or in libs"
	for index, folder := range folders {
		file, err := guest.Join(folder, name)
		if err != nil && index == 0 {
			why = "it leads out of the repository"
		}
		if err != nil {
			continue
		}
		if contents, isRead := i.read[file]; isRead {
			return contents, file, nil
		}
		if kind := guest.KindOf(file); kind == guest.Absent || kind == guest.BrokenLink {
			continue
		}
		content, err := guest.Read(file)
		if err != nil {
			return jsonnet.Contents{}, "", err
		}
		i.read[file] = jsonnet.MakeContentsRaw(withoutEditorMarks(file, content))
		return i.read[file], file, nil
	}
	return jsonnet.Contents{}, "", fmt.Errorf("cannot import %s: %s", name, why)
}

// Other files are data for importstr and importbin, and stay as they are.
func withoutEditorMarks(file string, content []byte) []byte {
	if extension := path.Ext(file); extension != ".jsonnet" && extension != ".libsonnet" {
		return content
	}
	return bytes.ReplaceAll(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
}
