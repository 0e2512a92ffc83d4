"""Helpers that a script carries with it, so that it needs nothing of ours. Each lives in a text file here."""

import ast
from functools import cache
from importlib import resources


def with_helpers(source: str, *files: str, also_for: str = "") -> str:
    """The source, after the definitions that it and `also_for` need. A later file overrides an earlier."""
    known = {name: text for file in files for name, text in _definitions(file).items()}
    needed: set[str] = set()
    waiting = [source, also_for]
    while waiting:
        found = known.keys() & _names_in(waiting.pop()) - needed
        needed |= found
        waiting += (known[name] for name in found)
    chosen = list(dict.fromkeys(text for name, text in known.items() if name in needed))
    imports = [text for text in chosen if text.startswith(("import ", "from "))]
    blocks = ["\n".join(imports), *(text for text in chosen if text not in imports), source]
    return "\n\n\n".join(filter(None, blocks))


def _names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


@cache
def _definitions(file: str) -> dict[str, str]:
    """Each top-level name, with the statement that binds it."""
    text = resources.files(__name__).joinpath(f"{file}.py.txt").read_text()
    definitions = {}
    for statement in ast.parse(text).body:
        match statement:
            case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
                name = alias.asname or alias.name
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(name)]):
                pass
            case _:
                raise ValueError(f"line {statement.lineno} of the recipe {file} must bind one name")
        definitions[name] = ast.get_source_segment(text, statement) or ""
    return definitions
