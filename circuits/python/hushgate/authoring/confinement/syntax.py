"""The Python that a confined source may be written in.

It has no classes, and cannot set an attribute or catch an error. Each import and each read of an
attribute becomes a call, in which `names` decides.
"""

import ast
import re
from types import CodeType

from hushgate.authoring.confinement.trust import NeedsTrust
from hushgate.gates.trace import AuthoringError

# No source can spell these names.
ATTRIBUTE, IMPORT = "<attribute>", "<import>"

_OPERATORS = (ast.boolop, ast.operator, ast.unaryop, ast.cmpop, ast.expr_context)
_ALLOWED = {
    *(ast.Module, ast.Expression, ast.Import, ast.ImportFrom, ast.alias),
    *(ast.FunctionDef, ast.Lambda, ast.arguments, ast.arg, ast.Return, ast.Yield, ast.YieldFrom),
    *(ast.Assign, ast.AugAssign, ast.AnnAssign, ast.NamedExpr, ast.Delete),
    *(ast.Global, ast.Nonlocal, ast.Expr, ast.Pass, ast.Assert, ast.Raise),
    *(ast.If, ast.IfExp, ast.For, ast.While, ast.Break, ast.Continue),
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.Starred),
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Slice),
    *(ast.Constant, ast.JoinedStr, ast.FormattedValue, ast.List, ast.Tuple, ast.Dict, ast.Set),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.comprehension),
}
_NAMING_FIELDS = ("id", "arg", "name", "asname", "names")
# With these, a terminal or an editor would show the reader other code than runs.
_UNSEEN = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def compiled_module(content: bytes, file: str) -> CodeType:
    """Always from UTF-8, since a line such as `# coding: utf-7` can turn a comment into code."""
    text = content.decode("utf-8-sig")
    if found := _UNSEEN.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise _refusal(line, f"the invisible character {found[0]!a}")
    return _compiled(ast.parse(text, file), file, "exec")


def compiled_annotation(text: str, file: str) -> CodeType:
    return _compiled(ast.parse(text, file, "eval"), file, "eval")


def _compiled(tree: ast.Module | ast.Expression, file: str, mode: str) -> CodeType:
    _Confiner().visit(tree)
    return compile(ast.fix_missing_locations(tree), file, mode, dont_inherit=True)


def _refusal(line: int, what: str) -> AuthoringError:
    return AuthoringError(f"line {line}: {NeedsTrust(what)}")


def _call(hook: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(hook, ast.Load()), [*arguments], [])


class _Confiner(ast.NodeTransformer):
    def __init__(self) -> None:
        self._line, self._postpones_annotations = 1, False

    def visit(self, node: ast.AST) -> ast.AST:
        self._line = getattr(node, "lineno", self._line)
        if type(node) not in _ALLOWED and not isinstance(node, _OPERATORS):
            raise _refusal(self._line, f"`{ast.unparse(node).splitlines()[0].rstrip(':')}`")
        for field in _NAMING_FIELDS:
            value = getattr(node, field, None)
            for name in value if isinstance(value, list) else [value]:
                self._check(name.asname or name.name if isinstance(name, ast.alias) else name)
        for field in ("annotation", "returns") * self._postpones_annotations:
            if annotation := getattr(node, field, None):
                setattr(node, field, ast.Constant(ast.unparse(annotation)))
        confined: ast.AST = super().visit(node)
        return confined

    def _check(self, name: object) -> None:
        if isinstance(name, str) and name.startswith("__"):
            raise _refusal(self._line, f"the name {name}")

    def visit_If(self, node: ast.If) -> ast.AST:
        """What a source does as a script is never run here, so it may be anything."""
        if ast.unparse(node.test) == "__name__ == '__main__'":
            node.test, node.body = ast.Constant(False), [ast.Pass()]
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            raise _refusal(node.lineno, f"changing {ast.unparse(node)}")
        self.generic_visit(node)
        return ast.copy_location(_call(ATTRIBUTE, node.value, ast.Constant(node.attr)), node)

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        """`import a.b` binds `a`, and `import a.b as c` binds `a.b`."""
        statements: list[ast.stmt] = []
        for it in node.names:
            top = it.name.partition(".")[0]
            statements.append(self._bound(node, it.asname or top, it.name))
            statements += [] if it.asname else [self._bound(node, top, top)]
        return statements

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        module, names = "." * node.level + (node.module or ""), [it.name for it in node.names]
        if (module, names) == ("__future__", ["annotations"]):
            self._postpones_annotations = True
            return [ast.Pass()]
        if names == ["*"]:
            everything = _call(IMPORT, ast.Constant(module), ast.Constant("*"))
            return [ast.copy_location(ast.Expr(everything), node)]
        return [self._bound(node, it.asname or it.name, module, it.name) for it in node.names]

    def _bound(self, statement: ast.stmt, name: str, *imported: str) -> ast.stmt:
        value = _call(IMPORT, *map(ast.Constant, imported))
        return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), statement)
