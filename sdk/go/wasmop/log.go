package wasmop

import (
	"context"
	"log/slog"
	"slices"

	"wasmop.dev/sdk/internal/wire"
)

// logHandler writes to the host's log, whose fields are flat: a group becomes a prefix.
type logHandler struct {
	host   wire.Host
	prefix string
	fields []wire.LogField
}

// The host filters by level.
func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	fields := slices.Clone(h.fields)
	for attr := range record.Attrs {
		fields = flatten(fields, h.prefix, attr)
	}
	var level uint8
	for _, threshold := range []slog.Level{slog.LevelInfo, slog.LevelWarn, slog.LevelError} {
		if record.Level >= threshold {
			level++
		}
	}
	h.host.Log(level, record.Message, fields)
	return nil
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.fields = flatten(slices.Clone(h.fields), h.prefix, attrs...)
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler {
	h.prefix += name + "."
	return h
}

func flatten(fields []wire.LogField, prefix string, attrs ...slog.Attr) []wire.LogField {
	for _, attr := range attrs {
		switch value := attr.Value.Resolve(); {
		case attr.Equal(slog.Attr{}):
		case value.Kind() != slog.KindGroup:
			fields = append(fields, wire.LogField{Key: prefix + attr.Key, Value: value.String()})
		case attr.Key == "":
			fields = flatten(fields, prefix, value.Group()...)
		default:
			fields = flatten(fields, prefix+attr.Key+".", value.Group()...)
		}
	}
	return fields
}
