"""Types that state which values an option takes. A component declares them in its signature."""

import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from driftlab.runtime.errors import require


class Rule(NamedTuple):
    holds: Callable[[Any], bool]
    expected: str


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def at_least(least: int) -> Rule:
    return Rule(lambda v: type(v) is int and v >= least, f"a whole number, {least} or more")


def one_of(*choices: object) -> Rule:
    return Rule(lambda v: v in choices, "one of " + ", ".join(str(c).lower() for c in choices))


Whole = Annotated[int, at_least(0)]
Count = Annotated[int, at_least(1)]
Several = Annotated[int, at_least(2)]
Number = Annotated[float, Rule(is_number, "a number")]
Positive = Annotated[float, Rule(lambda v: is_number(v) and v > 0, "a positive number")]
NonNegative = Annotated[float, Rule(lambda v: is_number(v) and v >= 0, "a number, 0 or more")]
Fraction = Annotated[float, Rule(lambda v: is_number(v) and 0 <= v <= 1, "a number from 0 to 1")]
Flag = Annotated[bool, Rule(lambda v: isinstance(v, bool), "true or false")]


def check_option(key: str, value: Any, annotation: Any) -> None:
    alternatives = get_args(annotation) if get_origin(annotation) is Union else (annotation,)
    if value is None and type(None) in alternatives:
        return
    for rule in getattr(alternatives[0], "__metadata__", ()):
        if isinstance(rule, Rule):
            require(rule.holds(value), f"{key} must be {rule.expected}, not {value!r}.")
