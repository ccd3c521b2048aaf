package main

import (
	"path"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"wasmop.dev/tools/guest"
)

// fileSystem shows Kustomize the mounts, with some kustomizations replaced and rendered charts added.
type fileSystem struct {
	// Nil: a build calls only the methods below.
	filesys.FileSystem
	// By real path.
	rewritten map[string][]byte
}

// CleanedAbs resolves symbolic links, on which Kustomize's load restrictions depend.
func (f fileSystem) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if _, found := f.rewritten[name]; found {
		return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), nil
	}
	resolved, err := guest.RealPath(path.Clean(name))
	if err != nil {
		return "", "", err
	}
	if guest.KindOf(resolved) == guest.Directory {
		return filesys.ConfirmedDir(resolved), "", nil
	}
	return filesys.ConfirmedDir(path.Dir(resolved)), path.Base(resolved), nil
}

func (f fileSystem) ReadFile(name string) ([]byte, error) {
	if content, found := f.rewritten[name]; found {
		return content, nil
	}
	return guest.Read(name)
}

// RemoveAll is how Kustomize tidies up after a clone that failed.
func (fileSystem) RemoveAll(string) error { return nil }
