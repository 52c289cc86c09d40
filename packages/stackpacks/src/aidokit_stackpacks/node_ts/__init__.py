"""The stack pack for Node.js with TypeScript."""

from aidokit_stackpacks.node import NodePack


class NodeTsPack(NodePack):
    """Stack pack for Node.js projects written in TypeScript."""

    is_typescript = True


pack = NodeTsPack()
