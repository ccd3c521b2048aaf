package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/kv"
	"sigs.k8s.io/kustomize/api/pkg/loader"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kustomize/v5/commands/edit/add"
	"sigs.k8s.io/kustomize/kustomize/v5/commands/edit/set"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"wasmop.dev/tools/guest"
)

// edits are the changes to the root kustomization.
type edits struct {
	NamePrefix string   `json:"namePrefix"`
	NameSuffix string   `json:"nameSuffix"`
	Namespace  string   `json:"namespace"`
	Images     []string `json:"images"`
	Replicas   []struct {
		Name  string      `json:"name"`
		Count json.Number `json:"count"`
	} `json:"replicas"`

	CommonLabels          map[string]string `json:"commonLabels"`
	LabelWithoutSelector  bool              `json:"labelWithoutSelector"`
	LabelIncludeTemplates bool              `json:"labelIncludeTemplates"`
	ForceCommonLabels     bool              `json:"forceCommonLabels"`

	CommonAnnotations         map[string]string `json:"commonAnnotations"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst"`
	ForceCommonAnnotations    bool              `json:"forceCommonAnnotations"`

	Patches                 []types.Patch `json:"patches"`
	Components              []string      `json:"components"`
	IgnoreMissingComponents bool          `json:"ignoreMissingComponents"`

	Variables guest.Variables `json:"variables"`
}

// command is one call of `kustomize edit`.
type command struct {
	// The argument that it comes from.
	option   string
	words    string
	flags    []flag
	operands []string
}

// flag is a switch of a command, and the argument that sets it.
type flag struct {
	name, option string
	on           bool
}

// apply edits the kustomization of a folder and says whether there was anything to do.
func (e *edits) apply(k *types.Kustomization, folder string) (bool, error) {
	commands := slices.DeleteFunc(e.commands(), func(c command) bool { return len(c.operands) == 0 })
	for _, command := range commands {
		if err := command.run(k); err != nil {
			return false, fmt.Errorf("%s: %w", command.option, err)
		}
	}
	k.Patches = append(k.Patches, e.Patches...)
	for _, component := range e.Components {
		if !slices.Contains(k.Components, component) && !(e.IgnoreMissingComponents && isMissing(folder, component)) {
			k.Components = append(k.Components, component)
		}
	}
	return len(commands)+len(e.Patches)+len(e.Components) > 0, nil
}

func isMissing(folder, component string) bool {
	if _, _, isRemote := parseRemote(component); isRemote {
		return false
	}
	target, err := guest.Join(folder, component)
	return err == nil && errors.Is(guest.KindOf(target).Unusable(target), fs.ErrNotExist)
}

func (e *edits) commands() []command {
	var images, replicas []string
	for _, image := range e.Images {
		images = append(images, e.Variables.Expand(image))
	}
	for _, replica := range e.Replicas {
		replicas = append(replicas, replica.Name+"="+replica.Count.String())
	}
	return []command{
		{"namePrefix", "set nameprefix", nil, ifSet(e.NamePrefix)},
		{"nameSuffix", "set namesuffix", nil, ifSet(e.NameSuffix)},
		{"namespace", "set namespace", nil, ifSet(e.Namespace)},
		{"images", "set image", nil, images},
		{"replicas", "set replicas", nil, replicas},
		{"commonLabels", "add label", []flag{
			{"--force", "forceCommonLabels", e.ForceCommonLabels},
			{"--without-selector", "labelWithoutSelector", e.LabelWithoutSelector},
			{"--include-templates", "labelIncludeTemplates", e.LabelIncludeTemplates},
		}, e.pairs(e.CommonLabels, true)},
		{"commonAnnotations", "add annotation", []flag{
			{"--force", "forceCommonAnnotations", e.ForceCommonAnnotations},
		}, e.pairs(e.CommonAnnotations, e.CommonAnnotationsEnvsubst)},
	}
}

func ifSet(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

func (e *edits) pairs(values map[string]string, expand bool) (pairs []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		if expand {
			value = e.Variables.Expand(value)
		}
		pairs = append(pairs, key+":"+value)
	}
	return pairs
}

// run passes the kustomization through the program's own command, in a file system of one file.
func (c command) run(k *types.Kustomization) error {
	name, scratch := konfig.DefaultKustomizationFileName(), filesys.MakeFsInMemory()
	content, err := json.Marshal(k)
	if err != nil {
		return err
	}
	if err := scratch.WriteFile(name, content); err != nil {
		return err
	}

	line, flagsToOptions := strings.Fields(c.words), []string{}
	for _, flag := range c.flags {
		line = append(line, fmt.Sprintf("%s=%t", flag.name, flag.on))
		flagsToOptions = append(flagsToOptions, flag.name, flag.option)
	}
	edit := editCommand(scratch)
	edit.SetArgs(slices.Concat(line, []string{"--"}, c.operands))
	if err := edit.Execute(); err != nil {
		return errors.New(strings.NewReplacer(flagsToOptions...).Replace(err.Error()))
	}

	if content, err = scratch.ReadFile(name); err != nil {
		return err
	}
	return k.Unmarshal(content)
}

func editCommand(files filesys.FileSystem) *cobra.Command {
	dependencies := provider.NewDepProvider()
	validator, factory := dependencies.GetFieldValidator(), dependencies.GetResourceFactory()
	pairs := kv.NewLoader(loader.NewFileLoaderAtCwd(files), validator)
	edit := &cobra.Command{Use: "edit", SilenceUsage: true, SilenceErrors: true}
	edit.SetOut(io.Discard)
	edit.AddCommand(set.NewCmdSet(files, pairs, validator, factory), add.NewCmdAdd(files, pairs, factory))
	return edit
}
