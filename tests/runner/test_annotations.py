import pytest

from turns.runner.endings import Misconfigured
from turns.runner.tools import Context, tool

type Handed = Context


def test_a_tool_may_have_an_alias_for_its_context_and_a_result_that_is_not_defined_yet():
    def look(name: str, context: Handed) -> Later: ...  # noqa: F821

    assert list(tool(look).spec.parameters["properties"]) == ["name"]


def test_a_parameter_that_no_model_can_give_is_a_clear_error():
    def undefined(thing: Later): ...  # noqa: F821

    def optional(context: Context | None): ...

    for function in (undefined, optional):
        with pytest.raises(Misconfigured, match=f"the tool {function.__name__} has a parameter"):
            tool(function)
