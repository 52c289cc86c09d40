"""Interpret inline Python to determine which values reach file system calls."""

from __future__ import annotations

import ast
import os
import warnings

from aidokit_watchdog.shell.evaluate.invocation import Invocation
from aidokit_watchdog.shell.evaluate.state import is_resolved
from aidokit_watchdog.shell.programs.python_calls import (
    BooleanValue,
    GlobResult,
    QualifiedName,
    StdlibEmulator,
    TempDirectoryPath,
    compare_strings,
)
from aidokit_watchdog.shell.syntax.limits import MAX_LOOP_STEPS, MAX_NESTING_DEPTH, MAX_TEXT_LENGTH

MAX_CODE_LENGTH = 100_000  # longer code is not analyzed


def analyze_python(call: Invocation, code: str, argv: list[str]) -> None:
    """Record the file system effects of the Python source `code`, with `argv` as `sys.argv`.

    Code that is too long, is invalid or imports a mock library is skipped.
    """
    if len(code) > MAX_CODE_LENGTH:
        return
    call.state.consume_steps(len(code) // 100)
    # A placeholder is valid inside a string literal, and a syntax error anywhere else.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(code.lstrip(" "))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    if "mock" not in code or not any(map(_imports_mock, ast.walk(tree))):
        _PythonInterpreter(call, argv).evaluate_block(tree.body)


def _imports_mock(node: ast.AST) -> bool:
    """Return whether `node` imports a mock library, which may patch calls such as `os.remove`."""
    if not isinstance(node, (ast.Import, ast.ImportFrom)):
        return False
    return any("mock" in f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)


def _may_skip_files(node: ast.AST) -> bool:
    """Return whether `node` is a condition, or a `dirs[:] = ...` that prunes `os.walk`."""
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Slice) and isinstance(node.ctx, ast.Store)
    return isinstance(node, (ast.If, ast.BoolOp))


class _PythonInterpreter:
    """An abstract interpreter for Python.

    A value is a string (including paths), a list, a type from `python_calls`, or None if unknown.
    """

    def __init__(self, call: Invocation, argv: list[str]) -> None:
        self.state = call.state
        self.library = StdlibEmulator(call)
        self.argv = argv
        self.variables: dict[str, object] = {}
        self.return_values: list[object] = []
        self.depth = 0
        self.step_count = 0

    def evaluate_block(self, statements: list[ast.stmt]) -> None:
        """Evaluate `statements` up to the first one that results in `continue` or `return`."""
        for statement in statements:
            if isinstance(self.evaluate_node(statement), (ast.Continue, ast.Return)):
                return

    def evaluate_node(self, node: ast.AST | None) -> object:
        """Dispatch `node` to its `on_<Node>` handler. Return its value, or None if unknown."""
        self.step_count += 1
        if node is None or self.depth > MAX_NESTING_DEPTH or self.step_count > MAX_LOOP_STEPS * 5:
            return None
        self.depth += 1
        result = getattr(self, "on_" + type(node).__name__, self.evaluate_children)(node)
        self.depth -= 1
        return None if isinstance(result, str) and len(result) > MAX_TEXT_LENGTH else result

    def evaluate_children(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            self.evaluate_node(child)

    def bind_target(self, target: ast.AST | None, value: object) -> None:
        """Assign `value` to `target`, unpacking tuples and lists."""
        if isinstance(target, ast.Name):
            self.variables[target.id] = value
        elif isinstance(target, (ast.Tuple, ast.List)):
            items = value if isinstance(value, list) else []
            for index, element in enumerate(target.elts):
                self.bind_target(element, items[index] if len(items) == len(target.elts) else None)

    def on_Assign(self, node: ast.Assign) -> None:
        value = self.evaluate_node(node.value)
        for target in node.targets:
            self.bind_target(target, value)

    def on_AnnAssign(self, node: ast.AnnAssign | ast.NamedExpr) -> object:
        value = self.evaluate_node(node.value)
        self.bind_target(node.target, value)
        return value

    on_NamedExpr = on_AnnAssign

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        self.bind_target(
            node.target, self.evaluate_node(ast.BinOp(node.target, node.op, node.value))
        )

    def on_withitem(self, node: ast.withitem) -> None:
        self.bind_target(node.optional_vars, self.evaluate_node(node.context_expr))

    def on_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            self.variables[alias.asname or alias.name] = QualifiedName(module + alias.name)

    on_ImportFrom = on_Import

    def on_FunctionDef(self, node: ast.FunctionDef) -> None:
        self.variables[node.name] = node

    def on_ClassDef(self, node: ast.AST) -> None:
        """Skip the definition: methods and lambdas run only through calls that are not analyzed."""

    on_Lambda = on_AsyncFunctionDef = on_ClassDef

    def on_If(self, node: ast.If) -> object:
        condition = self.evaluate_node(node.test)
        if isinstance(condition, BooleanValue):
            branch = node.body if condition.is_true else node.orelse
            self.evaluate_block(branch)
            return branch[-1] if branch else None  # propagate a final `continue` or `return`
        saved_variables = dict(self.variables)
        self.step_count += len(saved_variables) // 20
        self.evaluate_block(node.body + node.orelse)
        for name, value in saved_variables.items():
            if isinstance(value, (str, BooleanValue)) and self.variables[name] != value:
                self.variables[name] = None
        return None

    def on_Compare(self, node: ast.Compare) -> object:
        left, right, *extra_operands = map(self.evaluate_node, [node.left, *node.comparators])
        return None if extra_operands else compare_strings(left, type(node.ops[0]).__name__, right)

    def on_UnaryOp(self, node: ast.UnaryOp) -> object:
        operand = self.evaluate_node(node.operand)
        return BooleanValue(not operand.is_true) if isinstance(operand, BooleanValue) else None

    def on_For(self, node: ast.For) -> None:
        may_skip_files = any(map(_may_skip_files, ast.walk(node)))
        for item in self.evaluate_iterable(node.iter, may_skip_files):
            self.bind_target(node.target, item)
            self.evaluate_block(node.body)

    def on_ListComp(self, node: ast.ListComp) -> object:
        outer_generator, *inner_generators = node.generators
        results = []
        for item in self.evaluate_iterable(outer_generator.iter, bool(outer_generator.ifs)):
            self.bind_target(outer_generator.target, item)
            for generator in inner_generators:
                self.bind_target(generator.target, None)
            results.append(self.evaluate_node(node.elt))
        return None if outer_generator.ifs else results

    on_GeneratorExp = on_SetComp = on_ListComp

    def evaluate_iterable(self, node: ast.expr, may_skip_files: bool) -> list[object]:
        """Return the items of the iterable `node`, or `[None]` if they are unknown."""
        values = self.evaluate_node(node)
        values = list(values) if isinstance(values, dict) and values else values
        if not isinstance(values, list):
            return [None]
        self.step_count += len(values)
        if self.step_count > MAX_LOOP_STEPS * 5:
            return []
        # A condition in the loop may skip any file of a search result.
        return (
            [values.subset_placeholder]
            if may_skip_files and isinstance(values, GlobResult)
            else values
        )

    def on_Constant(self, node: ast.Constant) -> object:
        return node.value if isinstance(node.value, (str, int)) else None

    def on_Name(self, node: ast.Name) -> object:
        return self.variables.get(node.id, QualifiedName(node.id))

    def on_List(self, node: ast.List) -> object:
        return [self.evaluate_node(element) for element in node.elts]

    on_Tuple = on_Set = on_List

    def on_Dict(self, node: ast.Dict) -> object:
        pairs = [
            (self.evaluate_node(key), self.evaluate_node(item))
            for key, item in zip(node.keys, node.values)
        ]
        return {key: item for key, item in pairs if isinstance(key, str)}

    def on_JoinedStr(self, node: ast.JoinedStr) -> object:
        pieces = [self.library.to_word(self.evaluate_node(part)) for part in node.values]
        return "".join(pieces) if sum(map(len, pieces)) <= MAX_TEXT_LENGTH else None

    def on_FormattedValue(self, node: ast.FormattedValue) -> object:
        return self.evaluate_node(node.value)

    def on_BinOp(self, node: ast.BinOp) -> object:
        left, right = self.evaluate_node(node.left), self.evaluate_node(node.right)
        if not isinstance(left, str):
            return None
        if isinstance(node.op, ast.Div):
            return os.path.join(left, self.library.to_word(right))
        return left + self.library.to_word(right) if isinstance(node.op, ast.Add) else None

    def on_Attribute(self, node: ast.Attribute) -> object:
        receiver = self.evaluate_node(node.value)
        if isinstance(receiver, QualifiedName):
            dotted_name = f"{receiver.dotted_name}.{node.attr}"
            values = {"sys.argv": list(self.argv), "sys.executable": "python"}
            return values.get(dotted_name, QualifiedName(dotted_name))
        if isinstance(receiver, str) and is_resolved(receiver) and node.attr == "parent":
            return os.path.dirname(receiver) or "."
        if isinstance(receiver, TempDirectoryPath) and node.attr == "name":
            return receiver
        return None

    def on_Subscript(self, node: ast.Subscript) -> object:
        receiver, key = self.evaluate_node(node.value), self.evaluate_node(node.slice)
        if isinstance(receiver, QualifiedName) and receiver.dotted_name == "os.environ":
            return self.library.call_function("os.getenv", [key], {})
        if isinstance(receiver, list) and isinstance(node.slice, ast.Slice):
            start = self.evaluate_node(node.slice.lower)
            is_tail = not (node.slice.upper or node.slice.step)
            return receiver[start:] if is_tail and isinstance(start, int) else None
        if isinstance(receiver, list) and isinstance(key, int):
            return receiver[key] if key < len(receiver) else None
        return None

    def on_Call(self, node: ast.Call) -> object:
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        receiver = self.evaluate_node(
            node.func.value if isinstance(node.func, ast.Attribute) else node.func
        )
        arguments = [self.evaluate_node(argument) for argument in node.args]
        keywords = {
            keyword.arg or "": self.evaluate_node(keyword.value) for keyword in node.keywords
        }
        if isinstance(receiver, QualifiedName):
            dotted_name = f"{receiver.dotted_name}.{method}" if method else receiver.dotted_name
            return self.library.call_function(dotted_name, arguments, keywords)
        if isinstance(receiver, ast.FunctionDef):
            has_unpacking = "" in keywords or any(
                isinstance(argument, ast.Starred) for argument in node.args
            )
            bound_arguments = {} if has_unpacking else self.evaluate_defaults(receiver.args)
            bound_arguments.update(
                zip((parameter.arg for parameter in receiver.args.args), arguments)
            )
            return self.call_function(receiver, {**bound_arguments, **keywords})
        return self.library.call_method(receiver, method, arguments, keywords)

    def evaluate_defaults(self, signature: ast.arguments) -> dict[str, object]:
        """Return the default values in `signature`, by parameter name."""
        pairs = [
            *zip(signature.args[::-1], signature.defaults[::-1]),
            *zip(signature.kwonlyargs, signature.kw_defaults),
        ]
        return {parameter.arg: self.evaluate_node(default) for parameter, default in pairs}

    def call_function(
        self, function: ast.FunctionDef, bound_arguments: dict[str, object]
    ) -> object:
        """Evaluate the user-defined `function` with `bound_arguments`.

        Return its result if exactly one `return` was evaluated, or else None.
        """
        saved_scope = self.variables, self.return_values
        self.step_count += len(self.variables) // 20
        parameters = [parameter.arg for parameter in function.args.args]
        self.variables = {**self.variables, **dict.fromkeys([*parameters, function.name])}
        for name, value in bound_arguments.items():
            self.variables[name] = BooleanValue(value) if isinstance(value, bool) else value
        return_values: list[object] = []
        self.return_values = return_values
        self.evaluate_block(function.body)
        self.variables, self.return_values = saved_scope
        return return_values[0] if len(return_values) == 1 else None

    def on_Return(self, node: ast.Return) -> None:
        self.return_values.append(self.evaluate_node(node.value))
