// Package abi carries the types of package wire across the canonical ABI of the component model.
package abi

import (
	"reflect"
	"strconv"

	"wasmop.dev/sdk/internal/wire"
)

// layout is how a type lies in linear memory.
type layout struct {
	size, align uint32
	// Of each field of a record. Options and variants have one: that of the payload.
	offsets []uint32
	// The field that holds each case's payload, if this is a variant.
	payloads map[wire.Case]int
}

var layouts = map[reflect.Type]layout{}

func layoutOf(t reflect.Type) layout {
	found, known := layouts[t]
	if !known {
		found = measure(t)
		layouts[t] = found
	}
	return found
}

func measure(t reflect.Type) layout {
	switch t.Kind() {
	case reflect.String, reflect.Slice:
		return layout{size: 8, align: 4}
	case reflect.Pointer:
		return union(t.Elem())
	case reflect.Struct:
		if t.NumField() > 0 && t.Field(0).Type == reflect.TypeFor[wire.Case]() {
			return variant(t)
		}
		return record(t)
	}
	return layout{size: uint32(t.Size()), align: uint32(t.Size())}
}

func record(t reflect.Type) layout {
	whole := layout{align: 1}
	for i := range t.NumField() {
		field := layoutOf(t.Field(i).Type)
		offset := roundUp(whole.size, field.align)
		whole.offsets = append(whole.offsets, offset)
		whole.size, whole.align = offset+field.size, max(whole.align, field.align)
	}
	whole.size = roundUp(whole.size, whole.align)
	return whole
}

func variant(t reflect.Type) layout {
	var types []reflect.Type
	payloads := map[wire.Case]int{}
	for i := 1; i < t.NumField(); i++ {
		number, err := strconv.Atoi(t.Field(i).Tag.Get("case"))
		if err != nil {
			number = i - 1
		}
		types, payloads[wire.Case(number)] = append(types, t.Field(i).Type), i
	}
	whole := union(types...)
	whole.payloads = payloads
	return whole
}

// union is one byte for the case, and then room for any of the payloads.
func union(payloads ...reflect.Type) layout {
	var size, align uint32 = 0, 1
	for _, t := range payloads {
		payload := layoutOf(t)
		size, align = max(size, payload.size), max(align, payload.align)
	}
	return layout{size: roundUp(align+size, align), align: align, offsets: []uint32{align}}
}

func roundUp(size, align uint32) uint32 { return (size + align - 1) &^ (align - 1) }
