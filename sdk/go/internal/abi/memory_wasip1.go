package abi

import (
	"reflect"
	"sync"
	"unsafe"
)

// No import may be called while the host is allocating, and Go's allocator, collector and scheduler
// all read the clock. So the host writes outside Go's heap: first to a static block, and then to
// blocks from the runtime's page allocator, which calls no import. These names are why the build
// needs -checklinkname=0.

//go:linkname systemstack runtime.systemstack
func systemstack(run func())

//go:linkname takePages runtime.memAlloc
func takePages(size uintptr) unsafe.Pointer

//go:linkname returnPages runtime.memFree
func returnPages(start unsafe.Pointer, size uintptr)

const (
	blockSize = 256 << 10
	// Room for a block's header, at the largest alignment that is asked for.
	headerSize = 16
)

// header starts each block that was taken.
type header struct{ previous, size uintptr }

var (
	// The WASI adapter takes half of it before the runtime has started.
	static struct {
		_    [0]uint64
		data [blockSize]byte
	}
	// What the adapter took. It keeps that for good.
	reserved uintptr

	// Addresses are not pointers here, so that nothing below needs a write barrier.
	next, end, lastBlock, wanted uintptr
)

func init() { reserved = next }

// The host knows every size beforehand, so it never resizes.
//
//go:wasmexport cabi_realloc
//go:nosplit
func allocate(_, _, align, size uint32) uint32 {
	if end == 0 {
		next = uintptr(unsafe.Pointer(&static.data))
		end = next + blockSize
	}
	next = (next + uintptr(align) - 1) &^ (uintptr(align) - 1)
	if next+uintptr(size) > end {
		wanted = max(uintptr(size)+headerSize, blockSize)
		// On the system stack there is no preemption, and no stack to grow.
		systemstack(addBlock)
	}
	next += uintptr(size)
	return uint32(next) - size
}

func addBlock() {
	start := takePages(wanted)
	*(*header)(start) = header{lastBlock, wanted}
	lastBlock = uintptr(start)
	next, end = lastBlock+headerSize, lastBlock+wanted
}

// releaseBlocks lets Go's heap have the pages.
func releaseBlocks() {
	for lastBlock != 0 {
		start := pointer(lastBlock)
		block := *(*header)(start)
		returnPages(start, block.size)
		lastBlock = block.previous
	}
	next, end = reserved, uintptr(unsafe.Pointer(&static.data))+blockSize
}

func pointer(address uintptr) unsafe.Pointer { return unsafe.Add(nil, address) }

// linear is the instance's memory.
type linear struct{ lent [][]byte }

func (*linear) view(address, length uint32) []byte {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(pointer(uintptr(address))), length)
}

func (l *linear) lend(data []byte) uint32 {
	l.lent = append(l.lent, data)
	return uint32(uintptr(unsafe.Pointer(unsafe.SliceData(data))))
}

var (
	// Goroutines cross to the host one at a time, since they share everything above.
	crossing sync.Mutex
	shared   linear
)

// settle ends a crossing, once both sides have copied what they need.
func settle() {
	shared.lent = nil
	systemstack(releaseBlocks)
}

// send lends a list until the crossing ends.
func send(list any) (address, length uint32) { return lowerList(&shared, reflect.ValueOf(list)) }

// receive copies a list that the host wrote.
func receive[T any](address, length uint32) (list T) {
	liftList(&shared, address, length, reflect.ValueOf(&list).Elem())
	return list
}

// cross calls an import that writes a T at the address it is given.
func cross[T any](call func(out uint32)) (result T) {
	crossing.Lock()
	defer crossing.Unlock()
	defer settle()
	out := aligned(int(layoutOf(reflect.TypeFor[T]()).size))
	call(shared.lend(out))
	lift(&shared, out, reflect.ValueOf(&result).Elem())
	return result
}

// answer lends an export's result for the rest of the instance's life.
func answer(result any) uint32 {
	crossing.Lock()
	defer crossing.Unlock()
	out := aligned(int(layoutOf(reflect.TypeOf(result)).size))
	lower(&shared, reflect.ValueOf(result), out)
	return shared.lend(out)
}
