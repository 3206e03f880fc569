"""Small edits to the source of a module, and how to run the package with one of them."""

import ast
import gc
import importlib.util
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from types import CodeType, FunctionType

OTHER_OPERATOR = {
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.Pow: ast.Mult},
    **{ast.FloorDiv: ast.Mult, ast.And: ast.Or, ast.Or: ast.And},
    **{ast.Lt: ast.GtE, ast.LtE: ast.GtE, ast.Gt: ast.LtE, ast.GtE: ast.LtE},
    **{ast.Eq: ast.NotEq, ast.NotEq: ast.Eq},
}
STEPS = r"\.(show|equal|induction|summed|by_minors|by_logarithms)"
UNPRINTED = r"(trust|trusted|definition|measure|measure_exponent|search|witness|ties\.\w+|\.at)"


@dataclass(frozen=True)
class Edit:
    module: str
    place: int
    """The node's index in `ast.walk`."""
    new: ast.AST
    function: str
    """The qualified name of the function whose body it is in, or nothing."""

    def __str__(self) -> str:
        old = list(ast.walk(tree_of(self.module)))[self.place]
        before, after = (ast.unparse(node).splitlines()[0][:70] for node in (old, self.new))
        return f"{self.module.removeprefix('spectral.')}:{old.lineno}: {before}  →  {after}"

    def compiled(self) -> CodeType:
        tree = ast.parse(inspect.getsource(sys.modules[self.module]))
        old, new = list(ast.walk(tree))[self.place], self.new

        class Replacer(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> ast.AST:
                return ast.copy_location(new, node) if node is old else self.generic_visit(node)

        edited = ast.fix_missing_locations(Replacer().visit(tree))
        return compile(edited, inspect.getfile(sys.modules[self.module]), "exec")

    def swap_in(self) -> None:
        """Enough for a function that does not run while the package is imported."""
        code = self.compiled()
        for name in self.function.split("."):
            code = next(x for x in code.co_consts if getattr(x, "co_name", None) == name)
        functions()[self.module, self.function].__code__ = code

    def import_afresh(self) -> set[str]:
        """Load the edited module, and forget those that import it. Returns all their names."""
        code, spec, stale = self.compiled(), sys.modules[self.module].__spec__, {self.module}
        for name in [x for x in sys.modules if x.startswith("spectral.paper.")]:  # lowest first
            if imports_of(name) & stale and not hasattr(sys.modules[name], "__path__"):
                stale.add(name)
        for name in stale:
            package, _, last = name.rpartition(".")
            vars(sys.modules[package]).pop(last, None)
            del sys.modules[name]
        module = sys.modules[self.module] = importlib.util.module_from_spec(spec)
        exec(code, vars(module))
        return stale


@cache
def tree_of(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))


@cache
def imports_of(module: str) -> set[str]:
    froms = [node for node in tree_of(module).body if isinstance(node, ast.ImportFrom)]
    return {x.module for x in froms} | {f"{x.module}.{y.name}" for x in froms for y in x.names}


@cache
def functions() -> dict[tuple[str, str], FunctionType]:
    found = (x for x in gc.get_objects() if isinstance(x, FunctionType))
    return {(x.__module__, x.__qualname__): x for x in found}


def edits_of(module: str, printed: set[str]) -> Iterator[Edit]:
    """But for those in steps whose text is not among `printed`, and in functions of only such."""
    tree, homes, skipped = tree_of(module), {}, set()
    for top in tree.body:
        for function in top.body if isinstance(top, ast.ClassDef) else [top]:
            if isinstance(function, ast.FunctionDef):
                name = function.name if function is top else f"{top.name}.{function.name}"
                homes |= {node: name for line in function.body for node in ast.walk(line)}
    for node in ast.walk(tree):
        inside = ast.walk(node) if isinstance(node, ast.FunctionDef) else [node]
        steps = [ast.unparse(x.args[0]).strip("'\"") for x in inside if _calls(x, STEPS)]
        unprinted = steps and not printed & set(steps)
        if (
            unprinted
            or _calls(node, UNPRINTED)
            or isinstance(node, ast.JoinedStr | ast.Raise | ast.arg)
        ):
            skipped |= set(ast.walk(node))
    for place, node in enumerate(ast.walk(tree)):
        if node not in skipped:
            for new in _variants(node):
                yield Edit(module, place, new, homes.get(node, ""))


def _calls(node: ast.AST, pattern: str) -> bool:
    return isinstance(node, ast.Call) and bool(re.search(f"{pattern}$", ast.unparse(node.func)))


def _variants(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            yield from (ast.Constant(x) for x in {0, value + 1, 100 * value} - {value})
        case ast.BinOp(left, operator, right) if type(operator) in OTHER_OPERATOR:
            yield from (ast.BinOp(left, OTHER_OPERATOR[type(operator)](), right), left, right)
        case ast.BoolOp(operator, values):
            yield from (ast.BoolOp(OTHER_OPERATOR[type(operator)](), values), *values)
        case ast.Compare(left, [operator], rights) if type(operator) in OTHER_OPERATOR:
            yield ast.Compare(left, [OTHER_OPERATOR[type(operator)]()], rights)
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.IfExp(_, body, orelse):
            yield from (body, orelse)
        case ast.If(body=[ast.Raise()]):
            yield ast.Pass()
        case ast.Expr(ast.Call(called)) if "check" in ast.unparse(called):
            yield ast.Pass()
