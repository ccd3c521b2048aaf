// Package guest is what every tool shares: the component ABI of world `tool`, the mounted files,
// and the conventions for arguments and needs.
package guest

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// The host writes arguments and answers here, at most 32 MiB at a time.
//
// No import may be called while the host is allocating, and Go's allocator, collector and scheduler
// all read the clock. So this is static memory, and its pages cost nothing until they are used.
var inbox struct {
	_    [0]uint64 // Aligns data.
	data [33 << 20]byte
	used uint32
	// What the WASI adapter took while the runtime started. It keeps that for good.
	reserved uint32
}

func init() { inbox.reserved = inbox.used }

// The host knows every size beforehand, so it never resizes.
//
//go:wasmexport cabi_realloc
//go:nosplit
func allocate(_, _, align, size uint32) unsafe.Pointer {
	start := (inbox.used + align - 1) &^ (align - 1)
	inbox.used = start + size
	_ = inbox.data[inbox.used]
	return unsafe.Pointer(&inbox.data[start])
}

func emptyInbox() { inbox.used = inbox.reserved }

// span is a string or a list.
type span struct{ address, length uint32 }

func spanOf[T any](items []T) span {
	return span{address(unsafe.SliceData(items)), uint32(len(items))}
}

func address[T any](item *T) uint32 { return uint32(uintptr(unsafe.Pointer(item))) }

// received views a list in the inbox, until the inbox is emptied.
func received[T any](list span) []T {
	if list.length == 0 {
		return nil
	}
	first := &inbox.data[list.address-address(&inbox.data)]
	return unsafe.Slice((*T)(unsafe.Pointer(first)), list.length)
}

func (s span) text() string { return string(received[byte](s)) }

// answer is an option or a result whose payloads are spans.
type answer struct {
	variant uint8
	payload span
}

//go:wasmimport wasmop:plugin/files@1.0.0 kind-of
func importKindOf(path string, out unsafe.Pointer)

//go:wasmimport wasmop:plugin/files@1.0.0 real-path
func importRealPath(path string, out unsafe.Pointer)

//go:wasmimport wasmop:plugin/files@1.0.0 entries
func importEntries(folder string, out unsafe.Pointer)

//go:wasmimport wasmop:plugin/files@1.0.0 read
func importRead(path string, out unsafe.Pointer)

// valid makes text safe to pass: the ABI traps on a string that is not UTF-8.
func valid(text string) string { return strings.ToValidUTF8(text, string(utf8.RuneError)) }

// KindOf says what is at an absolute path.
func KindOf(path string) Kind {
	var out struct {
		found bool
		kind  Kind
	}
	importKindOf(valid(path), unsafe.Pointer(&out))
	if !out.found {
		return Absent
	}
	return out.kind
}

func realPath(path string) (resolved string, found bool) {
	defer emptyInbox()
	var out answer
	importRealPath(valid(path), unsafe.Pointer(&out))
	if out.variant == 0 {
		return "", false
	}
	return out.payload.text(), true
}

func entries(folder string) ([]entry, error) {
	defer emptyInbox()
	var out answer
	importEntries(valid(folder), unsafe.Pointer(&out))
	if out.variant != 0 {
		return nil, errors.New(out.payload.text())
	}
	type record struct {
		name span
		kind Kind
	}
	found := make([]entry, out.payload.length)
	for i, record := range received[record](out.payload) {
		found[i] = entry{record.name.text(), record.kind}
	}
	return found, nil
}

// Read gives the content of the file at an absolute path.
func Read(path string) ([]byte, error) {
	if err := KindOf(path).Unusable(path); err != nil {
		return nil, err
	}
	defer emptyInbox()
	var out answer
	importRead(valid(path), unsafe.Pointer(&out))
	if out.variant != 0 {
		return nil, errors.New(out.payload.text())
	}
	content := received[byte](out.payload)
	if bytes.HasPrefix(content, []byte("version https://git-lfs.github.com/spec/")) {
		return nil, errors.New(path + " is a Git LFS pointer, and LFS is not supported; commit the file itself")
	}
	return bytes.Clone(content), nil
}

// The last run's result, kept from the collector until the host has copied it.
var outbox struct {
	result [4]uint32
	texts  [][]byte
	spans  []span
}

func send(text []byte) span {
	outbox.texts = append(outbox.texts, text)
	return spanOf(text)
}

//go:wasmexport wasmop:plugin/transform@1.0.0#run
func exportRun(address, length uint32) unsafe.Pointer {
	const ok, notOk, failed, needs = 0, 1, 0, 1

	arguments := bytes.Clone(received[byte](span{address, length}))
	emptyInbox()
	outbox.texts, outbox.spans = nil, nil

	output, err := run(arguments)
	if missing, isNeeds := errors.AsType[Needs](err); isNeeds {
		for _, need := range missing {
			outbox.spans = append(outbox.spans, send(need.line()))
		}
		list := spanOf(outbox.spans)
		outbox.result = [4]uint32{notOk, needs, list.address, list.length}
	} else if err != nil {
		message := send([]byte(valid(strings.TrimSpace(Reworded(err.Error(), quotations)))))
		outbox.result = [4]uint32{notOk, failed, message.address, message.length}
	} else {
		sent := send(output)
		outbox.result = [4]uint32{ok, sent.address, sent.length}
	}
	return unsafe.Pointer(&outbox.result)
}
