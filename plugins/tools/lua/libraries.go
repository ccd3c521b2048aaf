package main

import lua "github.com/yuin/gopher-lua"

// clock gives a script the caller's time. The instance's own stands still, and results are cached by arguments.
type clock struct {
	now       *int64
	wasMissed bool
}

func (c *clock) read(state *lua.LState) lua.LNumber {
	if c.now == nil {
		c.wasMissed = true
		state.RaiseError("the time was not given")
	}
	return lua.LNumber(*c.now)
}

// newState has the libraries that a script may use. Each run gets its own, so no script sees another's globals.
func newState(openLibs bool, clock *clock) *lua.LState {
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	open := func(name string, library lua.LGFunction) {
		state.Push(state.NewFunction(library))
		state.Push(lua.LString(name))
		state.Call(1, 0)
	}
	open(lua.LoadLibName, lua.OpenPackage)
	open(lua.BaseLibName, lua.OpenBase)
	open(lua.TabLibName, lua.OpenTable)
	open(lua.OsLibName, lua.OpenOs)
	if openLibs {
		open(lua.StringLibName, lua.OpenString)
		open(lua.MathLibName, lua.OpenMath)
	}
	state.SetGlobal("print", state.NewFunction(func(*lua.LState) int { return 0 }))
	keepOnlyTime(state, state.GetGlobal(lua.OsLibName).(*lua.LTable), clock)
	return state
}

// keepOnlyTime leaves `os` with `time`, `date` and `difftime`.
func keepOnlyTime(state *lua.LState, os *lua.LTable, clock *clock) {
	time := os.RawGetString("time").(*lua.LFunction).GFunction
	date := os.RawGetString("date").(*lua.LFunction).GFunction
	os.ForEach(func(name, _ lua.LValue) {
		if name != lua.LString("difftime") {
			os.RawSet(name, lua.LNil)
		}
	})
	state.SetFuncs(os, map[string]lua.LGFunction{
		"time": func(state *lua.LState) int {
			if state.Get(1) != lua.LNil {
				return time(state)
			}
			state.Push(clock.read(state))
			return 1
		},
		"date": func(state *lua.LState) int {
			if state.Get(2) == lua.LNil {
				format := state.OptString(1, "%c")
				state.SetTop(0)
				state.Push(lua.LString(format))
				state.Push(clock.read(state))
			}
			return date(state)
		},
	})
}
