"""The lua tool: what a health script is given, may use and may return."""

import json

import pytest

from testbed.tools import Tool


@pytest.fixture
def lua(testbed):
    return Tool(testbed, "lua", {})


def says(expression):
    return f'return {{status = "Healthy", message = tostring({expression})}}'


def test_a_script_sees_its_object_its_libraries_and_nothing_of_earlier_runs(lua):
    subject = {"spec": {"size": 3, "none": None, "list": ["x", "y"], "map": {"b": 1, "a": 2}}}
    runs = [
        ({"script": says("obj.spec.size + #obj.spec.list")}, "5"),
        ({"script": says("obj.spec.none")}, "nil"),
        ({"script": says("next(obj.spec.map)")}, "a"),
        ({"script": "left = 1 print(left) " + says("string")}, "nil"),
        ({"script": says("left or io or os.exit or os.getenv")}, "nil"),
        ({"script": says('("x"):upper() .. math.floor(1.5)'), "openLibs": True}, "X1"),
        ({"script": says('require("os").time()'), "now": 86400}, "86400"),
        ({"script": says('os.date("!%Y-%m-%d")'), "now": 86400}, "1970-01-02"),
        ({"script": says("os.time{year = 1970, month = 1, day = 1, hour = 1}")}, "3600"),
    ]
    output = lua.run(*({"object": subject} | arguments for arguments, _ in runs)).stdout
    found = json.loads(f"[{output.replace('\n', '').replace('}{', '},{')}]")
    assert [each["message"] for each in found] == [message for _, message in runs]


def test_a_script_may_give_no_health_or_ask_for_the_time(lua):
    assert lua.json(script="return {}") == lua.json(script="local unused") == {}
    assert lua.json(script="pcall(os.time)") == {"needsNow": True}


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("\nreturn obj.status.phase", "script:2"),
        ("if then", "line:1"),
        ("return 3", "return a table"),
        ('return {status = "Fine"}', '"Fine"; use one of Healthy'),
        ("while true do pcall(function() while true do end end) end", "steps"),
        ("local function f() return 1 + f() end f()", "overflow"),
    ],
)
def test_a_broken_script_fails_with_its_cause(lua, script, cause):
    assert cause in lua.error(script=script, object={})
