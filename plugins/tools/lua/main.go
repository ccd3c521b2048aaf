// The lua tool: runs one health script on one object. docs/tools.md has its arguments.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"wasmop.dev/tools/guest"
)

type arguments struct {
	Script   string         `json:"script"`
	Object   map[string]any `json:"object"`
	OpenLibs bool           `json:"openLibs"`
	Now      *int64         `json:"now"`
}

type result struct {
	Status   string `json:"status,omitempty"`
	Message  string `json:"message,omitempty"`
	NeedsNow bool   `json:"needsNow,omitempty"`
}

var statuses = []string{"Healthy", "Progressing", "Suspended", "Degraded", "Missing", "Unknown"}

func init() { guest.Serve(assess) }

func main() {}

func assess(arguments *arguments) ([]byte, error) {
	clock := clock{now: arguments.Now}
	state := newState(arguments.OpenLibs, &clock)
	defer state.Close()
	state.SetGlobal("obj", toLua(state, arguments.Object))

	script, err := state.Load(strings.NewReader(arguments.Script), "script")
	if err != nil {
		return nil, err
	}
	budget := newBudget()
	state.SetContext(budget)
	state.Push(script)
	err = state.PCall(0, lua.MultRet, nil)
	// Both come first, since a script may have caught the error with pcall.
	if clock.wasMissed {
		return json.Marshal(result{NeedsNow: true})
	}
	if budget.Err() != nil {
		return nil, budget.Err()
	}
	if failure, isLua := errors.AsType[*lua.ApiError](err); isLua {
		// Without the stack trace.
		return nil, errors.New(failure.Object.String())
	} else if err != nil {
		return nil, err
	}
	health, err := toResult(state.Get(-1))
	if err != nil {
		return nil, err
	}
	return json.Marshal(health)
}

func toLua(state *lua.LState, value any) lua.LValue {
	switch value := value.(type) {
	case bool:
		return lua.LBool(value)
	case float64:
		return lua.LNumber(value)
	case string:
		return lua.LString(value)
	case []any:
		list := state.CreateTable(len(value), 0)
		for _, item := range value {
			list.Append(toLua(state, item))
		}
		return list
	case map[string]any:
		table := state.CreateTable(0, len(value))
		// `pairs` goes in this order, and a message that varied would be a write each time.
		for _, key := range slices.Sorted(maps.Keys(value)) {
			table.RawSetString(key, toLua(state, value[key]))
		}
		return table
	}
	return lua.LNil
}

// Nothing, or an empty table, says that the object has no health.
func toResult(returned lua.LValue) (result, error) {
	if returned == lua.LNil {
		return result{}, nil
	}
	table, isTable := returned.(*lua.LTable)
	if !isTable {
		return result{}, fmt.Errorf("it returned a %s; return a table with status and message", returned.Type())
	}
	if first, _ := table.Next(lua.LNil); first == lua.LNil {
		return result{}, nil
	}
	status := lua.LVAsString(table.RawGetString("status"))
	if !slices.Contains(statuses, status) {
		return result{}, fmt.Errorf("it returned the status %.40q; use one of %s", status, strings.Join(statuses, ", "))
	}
	return result{Status: status, Message: lua.LVAsString(table.RawGetString("message"))}, nil
}
