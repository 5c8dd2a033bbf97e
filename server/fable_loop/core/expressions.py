"""JMESPath, made unable to pass on missing data or to run away."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

MAX_EXPRESSION = 1000
# What building one small list or object costs, in steps: it takes far more memory than a step takes time.
_BUILD_STEPS = 16
_BARE = {"null": None, "true": True, "false": False}
_HOW = """Write it like job.status, jobs[].status, "build-status", state == 'done' or count > `3`"""
_QUOTED_OPERAND = re.compile(r'[=!]=\s*"[^"]*"\s*(?:$|[&|)\]])')
_TAKE_NULL = ("not_null", "type")

Node = Any


class Undecidable(Exception):
    """The expression has no answer on this document."""


class TooCostly(Exception):
    """The expression or pattern ran past its allowance."""


class _Functions(Functions):
    @signature({"types": ["array"]}, {"types": ["expref"]})
    def _func_group_by(self, items: list[Any], key: Any) -> dict[str, list[Any]]:
        """Plain JMESPath has no way to keep the newest item of each name."""
        groups: dict[str, list[Any]] = {}
        for item in items:
            if not isinstance(name := key.visit(key.expression, item), str):
                raise Undecidable("an item has no text to be grouped by")
            groups.setdefault(name, []).append(item)
        return groups


_OPTIONS = Options(custom_functions=_Functions())


@lru_cache(maxsize=512)
def compile_field(expression: str) -> Node:
    try:
        tree: Node = jmespath.compile(expression).parsed
        _check_functions(tree)
        tree = _with_bare_literals(tree)
    except (JMESPathError, RecursionError, ValueError) as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise ValueError(f"{expression!r} is not valid JMESPath ({reason}). {_HOW}") from None
    if _QUOTED_OPERAND.search(expression):
        raise ValueError(f"{expression!r} compares with a field's name: in JMESPath, text takes single quotes")
    return tree


def _check_functions(node: Node) -> None:
    if node["type"] == "function_expression" and node["value"] not in _Functions.FUNCTION_TABLE:
        raise ValueError(f"there is no function {node['value']}")
    for child in node["children"]:
        if isinstance(child, dict):
            _check_functions(child)


def _with_bare_literals(node: Node) -> Node:
    """In `ok == true` JMESPath sees a field named true, where everyone means the value."""
    children = [_with_bare_literals(child) if isinstance(child, dict) else child for child in node["children"]]
    if node["type"] == "comparator":
        children = [
            {"type": "literal", "value": _BARE[child["value"]], "children": []}
            if child["type"] == "field" and child["value"] in _BARE
            else child
            for child in children
        ]
    return {**node, "children": children}


def select(expression: str, document: object, steps: int) -> Any:
    """Evaluate JMESPath. Items that lack a projected field stay in the list as None."""
    interpreter = _Strict(steps)
    try:
        return interpreter.weighed(interpreter.visit(compile_field(expression), document))
    except (JMESPathError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise Undecidable("the expression does not fit the types in the reply") from error


class _Strict(TreeInterpreter):
    def __init__(self, steps: int) -> None:
        super().__init__(_OPTIONS)
        self.steps_left = steps
        self.misses = 0

    def _spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooCostly("the expression does too much work for the size of the reply")

    def weighed(self, value: Any) -> Any:
        """Charge for a value's full size: a short expression can share one list a billion times."""
        unseen = [value]
        while unseen:
            item = unseen.pop()
            if isinstance(item, dict | list):
                self._spend(len(item))
                unseen.extend(item.values() if isinstance(item, dict) else item)
            elif isinstance(item, str):
                self._spend(len(item) // 8)
        return value

    def visit(self, node: Node, *args: Any, **kwargs: Any) -> Any:
        self._spend(1)
        return super().visit(node, *args, **kwargs)

    def visit_field(self, node: Node, value: Any) -> Any:
        if isinstance(value, dict) and node["value"] in value:
            return value[node["value"]]
        self.misses += 1
        return None

    def _operand(self, node: Node, value: Any) -> Any:
        misses = self.misses
        operand = self.visit(node, value)
        stated_null = self.misses == misses and node["type"] in (
            "field",
            "subexpression",
            "literal",
            "current",
        )
        if (operand is None and not stated_null) or self._has_holes(operand, misses):
            raise Undecidable("a field that the expression uses is missing")
        return operand

    def _has_holes(self, operand: Any, misses_before: int) -> bool:
        return self.misses > misses_before and isinstance(operand, list) and None in operand

    def visit_comparator(self, node: Node, value: Any) -> Any:
        left, right = (self.weighed(self._operand(child, value)) for child in node["children"])
        asks_for_null = any(c["type"] == "literal" and c["value"] is None for c in node["children"])
        if node["value"] != "eq" and not asks_for_null and (left is None or right is None):
            raise Undecidable("a field that the expression compares is null")
        if left is not None and right is not None and _kind(left) is not _kind(right):
            raise Undecidable("the expression compares values of different types")
        answer = super().visit_comparator(_given(node, left, right), value)
        if answer is None:
            raise Undecidable("the expression orders values that have no order")
        return answer

    def visit_not_expression(self, node: Node, value: Any) -> Any:
        operand = self._operand(node["children"][0], value)
        return super().visit_not_expression(_given(node, operand), value)

    def visit_or_expression(self, node: Node, value: Any) -> Any:
        return self._either_side(super().visit_or_expression, node, value, decisive=True)

    def visit_and_expression(self, node: Node, value: Any) -> Any:
        return self._either_side(super().visit_and_expression, node, value, decisive=False)

    def _either_side(self, visit: Callable[[Node, Any], Any], node: Node, value: Any, decisive: bool) -> Any:
        try:
            return visit(node, value)
        except Undecidable:
            if self.visit(node["children"][1], value) is decisive:
                return decisive
            raise

    def visit_function_expression(self, node: Node, value: Any) -> Any:
        read = self.visit if node["value"] in _TAKE_NULL else self._operand
        arguments = [self.weighed(read(child, value)) for child in node["children"]]
        self._spend(_BUILD_STEPS // 4)
        if node["value"] == "join" and all(isinstance(argument, str | list) for argument in arguments):
            self._spend(math.prod(map(len, arguments)) // 8)
        return super().visit_function_expression(_given(node, *arguments), value)

    def visit_multi_select_list(self, node: Node, value: Any) -> Any:
        self._spend(_BUILD_STEPS)
        return super().visit_multi_select_list(node, value)

    def visit_multi_select_dict(self, node: Node, value: Any) -> Any:
        self._spend(_BUILD_STEPS)
        return super().visit_multi_select_dict(node, value)

    def visit_flatten(self, node: Node, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        if isinstance(base, list):
            self._spend(sum(len(item) for item in base if isinstance(item, list)))
        return super().visit_flatten(_given(node, base), value)

    def visit_projection(self, node: Node, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        return [self.visit(node["children"][1], item) for item in base] if isinstance(base, list) else None

    def visit_value_projection(self, node: Node, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        if not isinstance(base, dict):
            return None
        return [self.visit(node["children"][1], item) for item in base.values()]

    def visit_filter_projection(self, node: Node, value: Any) -> Any:
        base_node, right, test = node["children"]
        base = self.visit(base_node, value)
        if not isinstance(base, list):
            return None
        return [self.visit(right, item) for item in base if is_true(self._operand(test, item))]


def is_true(value: object) -> bool:
    """JMESPath's idea of truth, in which zero is true."""
    return not (value is None or value is False or value in ("", [], {}))


def _kind(value: object) -> type:
    return float if type(value) is int or isinstance(value, float) else type(value)


def _given(node: Node, *operands: Any) -> Node:
    """The node with its operands already evaluated, so that the library does the rest."""
    return {**node, "children": [{"type": "literal", "value": operand} for operand in operands]}
