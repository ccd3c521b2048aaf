package wasmop

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"wasmop.dev/sdk/internal/wire"
)

// Context is what a call was given, and its way to everything outside the sandbox. It is safe for
// concurrent use. In tests, package wasmoptest makes it.
type Context struct {
	context.Context
	// Parent is the whole parent, or in a webhook the whole object.
	Parent JSON
	// Config is the Reconciler's config.
	Config JSON
	// Children has every child that exists, wherever it is.
	Children []Child
	// Unobserved, unless empty, says why some children are missing, such as an unreachable
	// cluster. The host will write no object.
	Unobserved string
	// Orphaning says that the parent was deleted with --cascade=orphan, so its children are to stay.
	Orphaning bool
	// Previewing says that the call is for a diff or for observe mode, so nothing will be written.
	Previewing bool
	// Memo is that of the last call. A restart or a change of plugin forgets it.
	Memo string
	// LastPass is what the last pass did to each object. It is nil in the first call after the
	// host starts.
	LastPass []Outcome
	// Action is what a user is waiting for, or nil.
	Action *Action
	// Log writes to the host's log, which adds the parent's name and masks Secret values.
	Log *slog.Logger

	indexing sync.Once
	byName   map[[3]string]JSON
}

// Child is a child as it is now.
type Child struct {
	// Object is the live object, without managedFields.
	Object JSON
	// Health is nil if its kind has no notion of health.
	Health *Health
	// Cluster is nil for the parent's.
	Cluster *Cluster
	Wave    int32
	// Adopting says that it is no child yet: the plugin has asked to adopt it, and nothing has been
	// written to it.
	Adopting bool
}

// Outcome is what the last pass did about one object.
type Outcome struct {
	APIVersion, Kind, Namespace, Name string
	// Cluster is nil for the parent's.
	Cluster *Cluster
	Effect  Effect
	// Message says why it is waiting or was refused.
	Message string
}

// Effect sorts an [Outcome].
type Effect uint8

// The effects of a pass.
const (
	Applied Effect = iota
	Unchanged
	Waiting
	Pruned
	Refused
)

func (e Effect) String() string {
	return nameOf(e, "applied", "unchanged", "waiting", "pruned", "refused")
}

// Child decodes the first child of this kind and name, if there is one.
func (c *Context) Child(apiVersion, kind, name string, into any) (found bool, err error) {
	c.indexing.Do(func() {
		c.byName = map[[3]string]JSON{}
		for _, child := range c.Children {
			var head struct {
				APIVersion, Kind string
				Metadata         struct{ Name string }
			}
			if json.Unmarshal(child.Object, &head) != nil {
				continue
			}
			if key := [3]string{head.APIVersion, head.Kind, head.Metadata.Name}; c.byName[key] == nil {
				c.byName[key] = child.Object
			}
		}
	})
	object, found := c.byName[[3]string{apiVersion, kind, name}]
	return found, decodeObject(kind, object, into)
}

// Now is when the call began. So is time.Now in a plugin, but a test can set this one.
func (c *Context) Now() time.Time { return time.UnixMilli(int64(c.host().NowMillis())).UTC() }

// RandomBytes gives secure random bytes, at most 1 MiB of them. They repeat in a test.
func (c *Context) RandomBytes(count int) []byte { return c.host().RandomBytes(uint32(count)) }

// RandomText gives secure random letters and digits, such as a password.
func (c *Context) RandomText(length int) string {
	// 32 symbols divide 256, so none is more likely than another.
	const symbols = "abcdefghijkmnpqrstuvwxyz23456789"
	return string(each(c.RandomBytes(length), func(b byte) byte { return symbols[b%32] }))
}

func (c *Context) host() wire.Host { return wire.HostOf(c) }

func newContext(host wire.Host, request wire.Request) (*Context, error) {
	var pending struct {
		Action     *Action
		Unobserved string
		Orphaning  bool
		Previewing bool
		Memo       string
	}
	err := JSON(request.Options).Decode(&pending)
	place := func(options wire.JSON) (place struct {
		Cluster  *Cluster
		Wave     int32
		Adopting bool
	}) {
		err = errors.Join(err, JSON(options).Decode(&place))
		return place
	}
	ctx := &Context{
		Context:    wire.WithHost(context.Background(), host),
		Parent:     JSON(request.Parent),
		Config:     JSON(request.Config),
		Unobserved: pending.Unobserved,
		Orphaning:  pending.Orphaning,
		Previewing: pending.Previewing,
		Memo:       pending.Memo,
		Action:     pending.Action,
		Log:        slog.New(logHandler{host: host}),
		Children: each(request.Children, func(child wire.Child) Child {
			at := place(child.Options)
			return Child{JSON(child.Object), healthOf(child.Health), at.Cluster, at.Wave, at.Adopting}
		}),
	}
	if request.LastPass != nil {
		ctx.LastPass = each(*request.LastPass, func(outcome wire.Outcome) Outcome {
			name, namespace := outcome.Name, ""
			if name.Namespace != nil {
				namespace = *name.Namespace
			}
			return Outcome{
				name.Kind.APIVersion, name.Kind.Kind, namespace, name.Name,
				place(outcome.Options).Cluster, Effect(outcome.Effect), outcome.Message,
			}
		})
	}
	return ctx, err
}
