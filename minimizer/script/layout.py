"""Prints a syntax tree as a person would type it."""

import ast
import io
import itertools
import re
import tokenize

from minimizer.script import syntax

WIDTH = 110
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


def render(tree: ast.Module) -> str:
    lines = []
    for before, statement in zip([None, *tree.body], tree.body, strict=False):
        if isinstance(before, syntax.DEFINITIONS) or (before and isinstance(statement, syntax.DEFINITIONS)):
            lines += ["", ""]
        elif isinstance(before, syntax.IMPORTS) and not isinstance(statement, syntax.IMPORTS):
            lines.append("")
        for line in ast.unparse(statement).replace(":\n\n", ":\n").split("\n"):
            lines += _wrapped(line) if len(line) > WIDTH else [line]
    return _requoted("\n".join(lines) + "\n")


def _tokens(text: str) -> list[tokenize.TokenInfo]:
    return list(tokenize.generate_tokens(io.StringIO(text).readline))


def _wrapped(line: str) -> list[str]:
    """Break inside the widest pair of brackets, with one item to a line if need be."""
    if len(line) <= WIDTH or "\\n" in line or re.search(r"""\bf['"]""", line):
        return [line]
    try:
        marks = [(token.string, token.start[1]) for token in _tokens(line) if token.type == tokenize.OP]
    except tokenize.TokenError, SyntaxError:  # part of a docstring
        return [line]
    depth, groups = 0, []
    for mark, column in marks:
        depth += (mark in _OPENING) - (mark in _CLOSING)
        if mark in _OPENING and depth == 1:
            groups.append([column + 1])
        elif groups and ((mark == "," and depth == 1) or (mark in _CLOSING and depth == 0)):
            groups[-1].append(column + (mark == ","))
    if not groups:
        return [line]
    cuts = max(groups, key=lambda group: group[-1] - group[0])
    indent = line[: len(line) - len(line.lstrip())]
    items = [line[start:end].strip() for start, end in itertools.pairwise(cuts)]
    rows = [f"{indent}    {items[0]}"]
    fills = len(indent) + 4 + cuts[-1] - cuts[0] <= WIDTH or max(map(len, items)) < 24
    for item in items[1:]:
        if (fills and len(rows[-1]) + len(item) < WIDTH) or re.search(r"lambda [^:]*$", rows[-1]):
            rows[-1] += f" {item}"
        else:
            rows.append(f"{indent}    {item}")
    inner = [piece for row in rows if row.strip() for piece in _wrapped(row)]
    return [line[: cuts[0]], *inner, indent + line[cuts[-1] :]]


def _requoted(source: str) -> str:
    lines = source.split("\n")
    for token in reversed(_tokens(source)):
        text, (row, start), (last_row, end) = token.string, token.start, token.end
        if token.type == tokenize.STRING and row == last_row and re.match(r"""f?'[^"]*$""", text):
            prefix, _, body = text[:-1].partition("'")
            is_text = body.count("\\n") > 1 and "\\" not in body.replace("\\n", "")
            quoted = '"""' + body.replace("\\n", "\n") + '"""' if is_text else f'"{body}"'
            lines[row - 1] = lines[row - 1][:start] + prefix + quoted + lines[row - 1][end:]
    return "\n".join(lines)
