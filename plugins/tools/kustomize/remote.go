package main

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"

	"wasmop.dev/tools/guest"
)

// remote is a git repository at a ref, which may be empty.
type remote struct{ url, ref string }

func (r remote) need() guest.Need {
	return guest.Need{Kind: "git", URL: r.url, Revision: cmp.Or(r.ref, "HEAD")}
}

// parseRemote splits a URL in Kustomize's dialect into a repository and a path inside it. The
// parser is internal, and Origin.Append is the one public way to it.
func parseRemote(entry string) (repository remote, inside string, isRemote bool) {
	origin := new(resource.Origin).Append(entry)
	// For a URL with no path, Append leaks the name of its placeholder for the clone.
	if origin.Path == "notCloned" {
		origin.Path = "."
	}
	return remote{origin.Repo, origin.Ref}, origin.Path, origin.Repo != ""
}

func withoutPassword(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return parsed.Redacted()
	}
	return address
}

// restoreOrigins makes the annotations of `buildMetadata` name repositories in place of mounts.
func (s *survey) restoreOrigins(objects resmap.ResMap) error {
	if len(s.remotes) == 0 {
		return nil
	}
	for _, object := range objects.Resources() {
		origin, err := object.GetOrigin()
		if err != nil {
			return err
		}
		if origin != nil {
			if err := object.SetOrigin(s.restored(origin)); err != nil {
				return err
			}
		}
		transformers, err := object.GetTransformations()
		if err != nil {
			return err
		}
		if len(transformers) == 0 {
			continue
		}
		if err := object.ClearTransformations(); err != nil {
			return err
		}
		for _, transformer := range transformers {
			if err := object.AddTransformation(s.restored(transformer)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) restored(origin *resource.Origin) *resource.Origin {
	for _, file := range []*string{&origin.Path, &origin.ConfiguredIn} {
		full := path.Join(s.root, *file)
		mount := guest.MountOf(full)
		if remote, found := s.remotes[mount]; found {
			*file, origin.Repo, origin.Ref = strings.TrimPrefix(full, mount+"/"), remote.url, remote.ref
		}
	}
	return origin
}
