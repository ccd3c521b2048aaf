package abi

import (
	"math/rand"
	"reflect"
	"slices"
	"testing"
	"testing/quick"

	"wasmop.dev/sdk/internal/wire"
)

type flat struct{ data []byte }

func (f *flat) view(address, length uint32) []byte { return f.data[address:][:length] }

func (f *flat) lend(data []byte) uint32 {
	f.data = append(f.data, data...)
	return uint32(len(f.data) - len(data))
}

func lowered(m *flat, value any) []byte {
	out := aligned(int(layoutOf(reflect.TypeOf(value)).size))
	lower(m, reflect.ValueOf(value), out)
	return out
}

func roundTrip[T any](value T) (back T) {
	m := &flat{data: []byte{}}
	lift(m, lowered(m, value), reflect.ValueOf(&back).Elem())
	return back
}

func TestFieldsLieWhereTheCanonicalABIPutsThem(t *testing.T) {
	for _, want := range []struct {
		value   any
		size    uint32
		offsets []uint32
	}{
		{wire.Request{}, 44, []uint32{0, 8, 16, 24, 36}},
		{wire.Response{}, 88, []uint32{0, 8, 20, 36, 48, 64, 76}},
		{wire.Result[wire.Finalization, wire.Failure]{}, 104, []uint32{8}},
		{wire.Description{}, 44, []uint32{0, 8, 16, 24, 32, 33, 36}},
		{wire.Result[struct{}, uint8]{}, 2, []uint32{1}},
	} {
		got := layoutOf(reflect.TypeOf(want.value))
		if got.size != want.size || !slices.Equal(got.offsets, want.offsets) {
			t.Errorf("%T has size %d and offsets %v", want.value, got.size, got.offsets)
		}
	}
}

func TestAnyValueComesBackAsItWent(t *testing.T) {
	type sample struct {
		Flag    bool
		Wide    *uint64
		Narrow  uint16
		Names   []wire.ObjectName
		Headers *[]wire.Header
	}
	same := func(value sample) bool { return reflect.DeepEqual(roundTrip(value), value) }
	if err := quick.Check(same, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestOnlyTheChosenPayloadOfAVariantCrosses(t *testing.T) {
	type sparse struct {
		Case  wire.Case
		First string
		Far   uint64 `case:"38"`
	}
	for number, want := range map[wire.Case]sparse{0: {0, "a", 0}, 1: {Case: 1}, 38: {38, "", 7}} {
		if got := roundTrip(sparse{number, "a", 7}); got != want {
			t.Errorf("case %d came back as %v", number, got)
		}
	}
}

func TestTextIsMadeValidButBytesAreLeftAlone(t *testing.T) {
	type three struct {
		Text  string
		JSON  wire.JSON
		Bytes []byte
	}
	got := roundTrip(three{"a\xff", wire.JSON("\"\xff\""), []byte{0xff}})
	if want := (three{"a\uFFFD", wire.JSON("\"\uFFFD\""), []byte{0xff}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}
