package abi

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"strings"
	"unicode/utf8"
	"unsafe"

	"wasmop.dev/sdk/internal/wire"
)

// memory is the linear memory that the plugin shares with the host.
type memory interface {
	// view gives bytes that the host wrote.
	view(address, length uint32) []byte
	// lend keeps bytes for the host to read, and gives their address.
	lend(data []byte) uint32
}

var little = binary.LittleEndian

// valid makes text safe to pass: the ABI traps on a string that is not UTF-8.
func valid(text string) string { return strings.ToValidUTF8(text, string(utf8.RuneError)) }

// lift copies the value that starts at from[0] into Go's heap.
func lift(m memory, from []byte, into reflect.Value) {
	shape := layoutOf(into.Type())
	switch into.Kind() {
	case reflect.String, reflect.Slice:
		liftList(m, little.Uint32(from), little.Uint32(from[4:]), into)
	case reflect.Pointer:
		if from[0] != 0 {
			into.Set(reflect.New(into.Type().Elem()))
			lift(m, from[shape.offsets[0]:], into.Elem())
		}
	case reflect.Struct:
		if shape.payloads == nil {
			for i, offset := range shape.offsets {
				lift(m, from[offset:], into.Field(i))
			}
			return
		}
		into.Field(0).SetUint(uint64(from[0]))
		if field, has := shape.payloads[wire.Case(from[0])]; has {
			lift(m, from[shape.offsets[0]:], into.Field(field))
		}
	case reflect.Bool:
		into.SetBool(from[0] != 0)
	default:
		var wide [8]byte
		copy(wide[:], from[:shape.size])
		into.SetUint(little.Uint64(wide[:]))
	}
}

func liftList(m memory, address, length uint32, into reflect.Value) {
	switch {
	case into.Kind() == reflect.String:
		into.SetString(string(m.view(address, length)))
	case into.Type().Elem().Kind() == reflect.Uint8:
		into.SetBytes(bytes.Clone(m.view(address, length)))
	default:
		size := layoutOf(into.Type().Elem()).size
		items := m.view(address, length*size)
		into.Set(reflect.MakeSlice(into.Type(), int(length), int(length)))
		for i := range length {
			lift(m, items[i*size:], into.Index(int(i)))
		}
	}
}

// lower writes a value at into[0], which must be zeroed.
func lower(m memory, value reflect.Value, into []byte) {
	shape := layoutOf(value.Type())
	switch value.Kind() {
	case reflect.String, reflect.Slice:
		address, length := lowerList(m, value)
		little.PutUint32(into, address)
		little.PutUint32(into[4:], length)
	case reflect.Pointer:
		if !value.IsNil() {
			into[0] = 1
			lower(m, value.Elem(), into[shape.offsets[0]:])
		}
	case reflect.Struct:
		if shape.payloads == nil {
			for i, offset := range shape.offsets {
				lower(m, value.Field(i), into[offset:])
			}
			return
		}
		into[0] = byte(value.Field(0).Uint())
		if field, has := shape.payloads[wire.Case(into[0])]; has {
			lower(m, value.Field(field), into[shape.offsets[0]:])
		}
	case reflect.Bool:
		if value.Bool() {
			into[0] = 1
		}
	default:
		copy(into[:shape.size], little.AppendUint64(nil, value.Uint()))
	}
}

func lowerList(m memory, value reflect.Value) (address, length uint32) {
	var data []byte
	switch {
	case value.Kind() == reflect.String:
		data = bytesOf(valid(value.String()))
	case value.Type() == reflect.TypeFor[wire.JSON]():
		data = bytesOf(text(value.Bytes()))
	case value.Type().Elem().Kind() == reflect.Uint8:
		data = value.Bytes()
	default:
		size := int(layoutOf(value.Type().Elem()).size)
		items := aligned(size * value.Len())
		for i := range value.Len() {
			lower(m, value.Index(i), items[i*size:])
		}
		return m.lend(items), uint32(value.Len())
	}
	return m.lend(data), uint32(len(data))
}

// aligned gives zeroed bytes at an address that suits every type.
func aligned(size int) []byte {
	words := make([]uint64, size/8+1)
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size)
}

// These two make no copy, because a manifest may be megabytes long.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
func text(json wire.JSON) string { return valid(unsafe.String(unsafe.SliceData(json), len(json))) }
