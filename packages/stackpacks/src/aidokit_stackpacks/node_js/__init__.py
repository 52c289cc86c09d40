"""The stack pack for Node.js with JavaScript."""

from aidokit_stackpacks.node import NodePack


class NodeJsPack(NodePack):
    """Stack pack for Node.js projects written in JavaScript."""

    is_typescript = False


pack = NodeJsPack()
