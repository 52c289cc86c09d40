"""Interpret a parsed script without running it, tracking its directory and variables."""

from __future__ import annotations

from aidokit_watchdog.shell.evaluate.expansion import expand_to_string, expand_word
from aidokit_watchdog.shell.evaluate.invocation import Invocation, build_preview
from aidokit_watchdog.shell.evaluate.state import GlobWord
from aidokit_watchdog.shell.syntax.limits import MAX_LOOP_STEPS, check_nesting, check_size
from aidokit_watchdog.shell.syntax.parser import DECLARATION_BUILTINS, CommandNode, Parser

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.evaluate.invocation import Handlers, Stream
    from aidokit_watchdog.shell.evaluate.state import AnalysisState


class ShellInterpreter:
    """The model of one shell process. `cwd` is None if the working directory is unknown."""

    def __init__(self, state: AnalysisState, handlers: Handlers) -> None:
        self.state = state
        self.handlers = handlers
        self.cwd: str | None = state.cwd
        self.variables: dict[str, list[str] | None] = {}
        self.functions: dict[str, CommandNode] = {}
        self.directory_stack: list[str | None] = []
        self.cwd_if_cd_fails: str | None = None  # set by a `cd` to a missing directory

    def create_shell(self, state: AnalysisState) -> ShellInterpreter:
        """Return a shell for `state` that inherits only `handlers`."""
        return ShellInterpreter(state, self.handlers)

    def fork(self, cwd: str | None) -> ShellInterpreter:
        """Return a subshell with a copy of this shell's state and the working directory `cwd`."""
        self.state.consume_steps((len(self.variables) + len(self.functions)) // 200)
        child = self.create_shell(self.state)
        child.cwd = cwd
        child.variables = dict(self.variables)
        child.functions = dict(self.functions)
        child.directory_stack = list(self.directory_stack)
        return child

    def get_variable(self, name: str) -> list[str] | None:
        """Return the elements of the variable `name`, or None if it is not set or inherited."""
        if name.isdecimal() and len(name) < 4 and int(name):
            arguments = self.variables.get("@")
            return None if arguments is None else arguments[int(name) - 1 : int(name)] or [""]
        name = "@" if name == "*" else name
        if name in self.variables or name in ("OLDPWD", "_"):
            return self.variables.get(name)
        if name == "PWD":
            return [self.cwd or self.state.create_placeholder("$PWD")]
        value = self.state.temp_directory if name == "TMPDIR" else self.state.env.get(name)
        if value is None and name == "HOME":
            value = self.state.env.get("USERPROFILE")
        return None if value is None else [value]

    def set_arguments(self, arguments: list[str] | None) -> None:
        """Set the positional parameters to `arguments`; None means unknown."""
        self.variables["@"] = arguments

    def invalidate_variable(self, name: str) -> None:
        """Replace the value of the variable `name` with a placeholder."""
        self.variables[name] = [self.state.create_placeholder("$" + name)]

    def expand_globs(self, words: list[str], cwd: str | None) -> list[str]:
        """Return `words` with their globs expanded relative to `cwd`."""
        if not any(isinstance(word, GlobWord) for word in words):
            return words
        from aidokit_watchdog.shell.evaluate.globs import expand_globs

        return expand_globs(self.state, words, cwd, self._select_by_glob)

    def _select_by_glob(self, glob: str, cwd: str | None) -> str:
        from aidokit_watchdog.shell.evaluate.file_selection import select_by_glob

        return select_by_glob(self.state, glob, cwd)

    def get_text(self, stream: Stream) -> str | None:
        """Return the text of `stream`, or None if it is unknown."""
        from aidokit_watchdog.shell.evaluate.streams import read_stream

        return read_stream(stream)

    def run_script(self, text: str, stdin: Stream = None) -> Stream:
        """Parse and evaluate the script `text`, and return its output."""
        check_size(len(text))
        self.state.consume_steps(len(text) // 100)
        return self.evaluate_node(
            Parser(self.state, text.lstrip("\ufeff"), self.state.depth).parse_script(), stdin
        )

    def run_program(self, argv: list[str], stdin: Stream) -> Stream:
        """Dispatch `argv` to its program or builtin handler, and return its output."""
        if not argv:
            return ""
        self.state.depth += 1
        check_nesting(self.state.depth)
        output = self.handlers.dispatch_command(self, argv, stdin)
        self.state.depth -= 1
        return output

    def evaluate_node(self, node: CommandNode, stdin: Stream) -> Stream:
        """Record the effects of `node`, apply its redirections, and return its output."""
        self.state.consume_steps(1)
        self.state.node_path += (node,)
        invocations = self.state.analysis.invocations
        input_start_index = len(invocations)
        argv = [field for word in node.words for field in expand_word(self, word)]
        targets = []
        for redirect in node.redirects:
            operator = redirect.operator
            if operator.startswith("<<"):
                stdin = expand_to_string(self, redirect.word) + "\n" * (operator == "<<<")
            elif (
                operator == "<"
                and isinstance(redirect.word[0].body, CommandNode)
                and redirect.word[0].kind == "opaque"
            ):
                stdin = self.evaluate_node(redirect.word[0].body, None)
            else:
                words = self.expand_globs(expand_word(self, redirect.word), self.cwd)
                if operator == "<":
                    stdin = Invocation(self, "cat", words, None).register_invocation()
                elif len(words) == 1 and not (
                    operator[-1] == "&" and _is_file_descriptor(words[0])
                ):
                    targets.append((redirect, words[0]))
        cwd, start_index = self.cwd, len(invocations)
        output = self._dispatch_node(node, argv, stdin)
        for source in invocations[input_start_index:start_index]:  # substitutions and `< file`
            source.output_target = source.output_target or (
                invocations[-1] if len(invocations) > start_index else ""
            )
        for redirect, word in reversed(targets):
            is_output = redirect.descriptor in ("", "1") and redirect.operator != "<>"
            preview = (
                build_preview(self, output, append=">>" in redirect.operator) if is_output else None
            )
            self.state.record_change("write", word, cwd, preview=preview)
            if is_output:
                self.state.redirect_output(start_index, self.state.resolve_path(word, cwd) or "")
                output = ""
        self.state.node_path = self.state.node_path[:-1]
        return output

    def _dispatch_node(self, node: CommandNode, argv: list[str], stdin: Stream) -> Stream:
        """Evaluate `node` according to its kind. `argv` holds its expanded words."""
        kind = node.kind
        if kind == "simple":
            return self._evaluate_simple_command(node, argv, stdin)
        if kind == "pipeline":
            return self._evaluate_pipeline(node, stdin)
        if kind == "for":
            items = self.expand_globs(
                self._select_unknown_subsets(argv) if node.may_skip_files else argv, self.cwd
            )
            return self._evaluate_loop(
                node.children[0], [{node.name: item} for item in items], stdin
            )
        if kind == "while":
            return self._evaluate_while(node, stdin)
        if kind == "function":
            self.functions[node.name] = node.children[0]
            return ""
        if kind == "test":
            Invocation(self, "[", argv, None).register_invocation()
            return ""
        if kind == "unreadable":
            self.state.analysis.is_read_only = False
            return None
        shell = self if kind == "sequence" else self.fork(self.cwd)
        outputs = []
        for child in node.children:
            outputs.append(shell.evaluate_node(child, stdin))
            if (
                shell.cwd_if_cd_fails
                and child.is_failure_ignored
                and child is not node.children[-1]
            ):
                shell.cwd, shell.cwd_if_cd_fails = shell.cwd_if_cd_fails, None
        if kind == "maybe":
            self.cwd_if_cd_fails = None
            self._invalidate_branch_changes(shell)
            return None
        return outputs

    def _evaluate_pipeline(self, node: CommandNode, stdin: Stream) -> Stream:
        invocations = self.state.analysis.invocations
        writers: list[Invocation] = []
        for stage in node.children:
            start_index = len(invocations)
            stdin = self.fork(self.cwd).evaluate_node(stage, stdin)
            for writer in writers:
                writer.output_target = invocations[-1] if len(invocations) > start_index else ""
            writers = [call for call in invocations[start_index:] if call.output_target is None]
        return stdin

    def _invalidate_branch_changes(self, branch: ShellInterpreter) -> None:
        """Mark as unknown the directory and variables that the conditional `branch` changed."""
        if branch.cwd != self.cwd:
            self.cwd = None
        for name, value in branch.variables.items():
            if name not in self.variables or value != self.variables[name]:
                self.invalidate_variable(name)
        self.functions.update(branch.functions)

    def _evaluate_loop(
        self, body: CommandNode, iterations: list[dict[str, str]], stdin: Stream
    ) -> Stream:
        """Evaluate `body` once per set of variable bindings in `iterations`."""
        outputs = []
        for bindings in iterations:
            self.variables.update({name: [value] for name, value in bindings.items()})
            outputs.append(self.evaluate_node(body, stdin))
            if self.state.step_count > MAX_LOOP_STEPS:
                self.state.analysis.is_read_only = False
                return None
        return outputs

    def _evaluate_while(self, node: CommandNode, stdin: Stream) -> Stream:
        condition, body = node.children
        iterations = self.handlers.get_read_iterations(self.evaluate_node(condition, stdin))
        if iterations is None:
            return self.evaluate_node(CommandNode("maybe", body), None)
        if node.may_skip_files:
            iterations = [
                dict(zip(bindings, self._select_unknown_subsets([*bindings.values()])))
                for bindings in iterations
            ]
        return self._evaluate_loop(body, iterations, None)

    def _select_unknown_subsets(self, words: list[str]) -> list[str]:
        from aidokit_watchdog.shell.evaluate.file_selection import select_unknown_subset

        return [select_unknown_subset(self.state, word, self.cwd) for word in words]

    def _evaluate_simple_command(self, node: CommandNode, argv: list[str], stdin: Stream) -> Stream:
        is_persistent = not argv or argv[0] in DECLARATION_BUILTINS
        saved_variables = (
            self.variables if is_persistent or not node.assignments else dict(self.variables)
        )
        self._apply_assignments(node)
        if not argv:
            return stdin if node.redirects else ""
        if argv[0] in self.functions:
            output = self._call_function(argv, stdin)
        else:
            output = self.run_program(argv, stdin)
        if saved_variables is not self.variables:
            for name, _, _ in node.assignments:
                self.variables.pop(name, None)
                if name in saved_variables:
                    self.variables[name] = saved_variables[name]
        self.variables["_"] = [str(argv[-1])]
        return output

    def _apply_assignments(self, node: CommandNode) -> None:
        for target, words, is_array in node.assignments:
            name = target.rstrip("+").partition("[")[0]
            old_values = (
                (self.get_variable(name) or [self.state.create_placeholder("$" + name)])
                if "+" in target
                else []
            )
            if is_array:
                items = [field for word in words for field in expand_word(self, word)]
                existing_items = self.variables.get(name) or [] if "+" in target else []
                self.variables[name] = existing_items + self.expand_globs(items, self.cwd)
            else:
                self.variables[name] = ["".join(old_values[:1]) + expand_to_string(self, words[0])]
            if "[" in target:
                self.invalidate_variable(name)

    def _call_function(self, argv: list[str], stdin: Stream) -> Stream:
        # Undefine the function during the call, so that its name resolves to the program. This
        # prevents infinite recursion and handles `ls() { ls; }`.
        body = self.functions.pop(argv[0])
        saved_arguments = self.variables.get("@")
        self.set_arguments(self.expand_globs(argv[1:], self.cwd))
        self.state.depth += 1
        check_nesting(self.state.depth)
        output = self.evaluate_node(body, stdin)
        self.state.depth -= 1
        self.set_arguments(saved_arguments)
        self.functions[argv[0]] = body
        return output


def _is_file_descriptor(word: str) -> bool:
    return word == "-" or word.rstrip("-").isdigit()
