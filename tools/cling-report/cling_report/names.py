"""Shorten the names of C++ and Rust, whose template arguments can fill a screen."""

import re
from functools import cache

LONGEST_NAME = 80
# The brackets in an operator's name, an arrow or "(anonymous namespace)" open and close nothing.
TOKEN = re.compile(
    r"\boperator(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|->|\(anonymous namespace\)|[<>()]|\w+|.",
    re.DOTALL,
)


def _without_depth(tokens: list[str], kept_depth: int) -> str:
    """Put dots for whatever lies inside more than this many brackets."""
    kept, depth, previous = [], 0, ""
    for token in tokens:
        if token in (">", ")") and depth > 0:
            depth -= 1
        if depth <= kept_depth:
            kept.append(token)
        elif previous in ("<", "(") and kept[-1] != "...":
            kept.append("...")
        if token in ("<", "("):
            depth += 1
        previous = token
    return "".join(kept)


@cache
def shorten(name: str) -> str:
    """The name with as much of its arguments as fits."""
    if len(name) <= LONGEST_NAME:
        return name
    tokens = TOKEN.findall(name)
    for depth in (2, 1, 0):
        short = _without_depth(tokens, depth)
        if len(short) <= LONGEST_NAME:
            return short
    # The end says the most: a return type and namespaces come first.
    head = LONGEST_NAME // 4
    return f"{short[:head]}...{short[head + 3 - LONGEST_NAME :]}"
