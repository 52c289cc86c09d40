"""Query how the exit status of one invocation affects the rest of its command line."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aidokit_watchdog.shell.evaluate.invocation import Invocation
    from aidokit_watchdog.shell.syntax.parser import CommandNode

_DETACHING_PROGRAMS = ("screen", "setsid", "tmux", "watch")
_LIST_KINDS = ("sequence", "subshell")


def is_background(call: Invocation) -> bool:
    """Return whether the shell continues without waiting for `call`."""
    return any(node.terminator == "&" for node in call.node_path) or any(
        ancestor.name in _DETACHING_PROGRAMS for ancestor in call.get_call_chain()
    )


def propagates_failure(call: Invocation, depth: int = 0) -> bool:
    """Return whether the node at `depth` of `call.node_path` must fail if `call` fails.

    The node at depth 0 is the whole command line.
    """
    if not call.node_path:  # PowerShell has no syntax tree
        return call in call.state.analysis.invocations[-1].get_call_chain()
    nodes = call.node_path[depth:]
    return not (is_background(call) or any(node.is_negated for node in nodes)) and all(
        _is_failure_inherited(call, parent, child) for parent, child in zip(nodes, nodes[1:])
    )


def _is_failure_inherited(call: Invocation, parent: CommandNode, child: CommandNode) -> bool:
    if parent.kind == "pipeline":
        return child is parent.children[-1] or call.state.has_shell_option("\0", "pipefail")
    if parent.kind not in _LIST_KINDS or child not in parent.children:
        return parent.kind == "simple" and child.kind == "sequence"  # as in `sh -c`
    remaining_nodes = parent.children[parent.children.index(child) : -1]
    return all(node.terminator == "&&" for node in remaining_nodes) or (
        child.is_failure_ignored and call.state.has_shell_option("e", "errexit")
    )


def get_operators_between(first: Invocation, second: Invocation) -> list[str]:
    """Return the list operators (`&&`, `||`, `;`, `&`) from `first` to the later `second`.

    The result is empty if they are in no common list, or if the exit status of `first` is lost
    before the first operator, as in `first | cat && second`.
    """
    for depth, (first_node, second_node) in enumerate(zip(first.node_path, second.node_path)):
        if first_node is second_node:
            continue
        parent = first.node_path[depth - 1]
        nodes = parent.children if parent.kind in _LIST_KINDS else ()
        if first_node in nodes and second_node in nodes and propagates_failure(first, depth):
            return [n.terminator for n in nodes[nodes.index(first_node) : nodes.index(second_node)]]
        break
    return []


def requires_success(later: Invocation, earlier: Invocation) -> bool:
    """Return whether `later` runs only if `earlier` succeeds."""
    return set(get_operators_between(earlier, later)) == {"&&"}


def requires_failure(later: Invocation, earlier: Invocation) -> bool:
    """Return whether `later` is the `||` fallback of a list that begins with `earlier`."""
    operators = get_operators_between(earlier, later)
    return operators[-1:] == ["||"] and ";" not in operators
