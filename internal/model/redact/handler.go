package redact

import (
	"context"
	"log/slog"
)

// Handler returns a handler that masks each record's message and text attributes before next gets them.
func Handler(next slog.Handler, mask func(string) string) slog.Handler { return handler{next, mask} }

type handler struct {
	slog.Handler
	mask func(string) string
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	masked := slog.NewRecord(record.Time, record.Level, h.mask(record.Message), record.PC)
	record.Attrs(func(attribute slog.Attr) bool {
		masked.AddAttrs(h.attribute(attribute))
		return true
	})
	return h.Handler.Handle(ctx, masked)
}

func (h handler) attribute(attribute slog.Attr) slog.Attr {
	switch value := attribute.Value.Resolve(); value.Kind() {
	case slog.KindString, slog.KindAny, slog.KindGroup:
		return slog.String(attribute.Key, h.mask(value.String()))
	default:
		return attribute
	}
}

func (h handler) WithAttrs(attributes []slog.Attr) slog.Handler {
	masked := make([]slog.Attr, len(attributes))
	for i, attribute := range attributes {
		masked[i] = h.attribute(attribute)
	}
	return handler{h.Handler.WithAttrs(masked), h.mask}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.mask}
}
