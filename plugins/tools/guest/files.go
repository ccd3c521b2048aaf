package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"
)

const (
	needsFolder = "/needs"
	// Ends a walk that symbolic links have led in a circle.
	maxDepth = 32
)

// Kind is the interface's entry-kind, or Absent.
type Kind uint8

const (
	File Kind = iota
	Directory
	OutsideLink
	BrokenLink
	Submodule
	Absent
)

// Unusable says why a path of this kind is neither a file nor a folder, or is nil.
func (k Kind) Unusable(path string) error {
	switch k {
	case OutsideLink:
		return fmt.Errorf("%s is a symbolic link that leaves the repository", path)
	case BrokenLink:
		return fmt.Errorf("%s is a symbolic link to nothing: %w", path, fs.ErrNotExist)
	case Absent:
		return fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	}
	return nil
}

// RealPath resolves the symbolic links in an absolute path.
func RealPath(path string) (string, error) {
	if resolved, found := realPath(path); found {
		return resolved, nil
	}
	if err := KindOf(path).Unusable(path); err != nil {
		return "", err
	}
	return path, nil
}

// RootFolder checks the `path` argument and gives its real path.
func RootFolder(argument string) (string, error) {
	if !path.IsAbs(argument) {
		return "", fmt.Errorf("arguments: path is %q; give an absolute path such as /src/app", argument)
	}
	root, err := RealPath(path.Clean(argument))
	if err == nil && KindOf(root) != Directory {
		err = fmt.Errorf("%s is a file; path must name a folder", argument)
	}
	return root, err
}

// MountOf gives the root of the tree that holds a clean absolute path.
func MountOf(path string) string {
	segments := strings.Split(path, "/")
	if strings.HasPrefix(path, needsFolder+"/") {
		return strings.Join(segments[:3], "/")
	}
	return strings.Join(segments[:2], "/")
}

// Join follows a relative path from a folder, which it may leave, but not the folder's tree.
func Join(folder, relative string) (string, error) {
	mount := MountOf(folder)
	inside := path.Join(".", strings.TrimPrefix(folder, mount), relative)
	if inside == ".." || strings.HasPrefix(inside, "../") {
		return "", fmt.Errorf("%s leads out of the repository", relative)
	}
	return path.Join(mount, inside), nil
}

// Folder is an absolute path as an fs.FS, for walking and globbing. It follows symbolic links.
type Folder string

func (f Folder) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
}

func (f Folder) Stat(name string) (fs.FileInfo, error) {
	full := path.Join(string(f), name)
	kind := KindOf(full)
	if kind == Absent {
		return nil, &fs.PathError{Op: "stat", Path: full, Err: fs.ErrNotExist}
	}
	return entry{path.Base(full), kind}, nil
}

func (f Folder) ReadDir(name string) ([]fs.DirEntry, error) {
	full := path.Join(string(f), name)
	if strings.Count(name, "/") >= maxDepth {
		return nil, fmt.Errorf("%s is over %d folders deep; look for a loop of symbolic links", full, maxDepth)
	}
	if kind := KindOf(full); kind == Absent || kind == File {
		return nil, &fs.PathError{Op: "list", Path: full, Err: fs.ErrNotExist}
	}
	found, err := entries(full)
	listed := make([]fs.DirEntry, len(found))
	for i, entry := range found {
		listed[i] = fs.FileInfoToDirEntry(entry)
	}
	return listed, err
}

type entry struct {
	name string
	kind Kind
}

func (e entry) Name() string       { return e.name }
func (e entry) IsDir() bool        { return e.kind == Directory || e.kind == Submodule }
func (e entry) Size() int64        { return 0 }
func (e entry) ModTime() time.Time { return time.Time{} }
func (e entry) Sys() any           { return nil }

func (e entry) Mode() fs.FileMode {
	if e.IsDir() {
		return fs.ModeDir
	}
	return 0
}
