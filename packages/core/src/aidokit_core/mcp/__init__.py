"""MCP server support: the catalog, suggestions, and adding and removing a project's servers."""
