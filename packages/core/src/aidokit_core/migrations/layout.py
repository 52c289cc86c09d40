"""Define an adapter's `legacy` extension, which describes its CLI's files in the 1.0 layout."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LegacyLayout:
    """The locations of a CLI's files under contract 1.0, relative to the directory `engine`."""

    engine: str
    verb_file: str
    """The current path of a verb, relative to the project root, with `{}` for its name."""
    role_file: str
    verb_folders: tuple[str, ...] = ("commands", "prompts", "verbs")
    role_folders: tuple[str, ...] = ("agents", "roles")
    style_folder: str = "output-styles"
    skill_folder: str = "skills"
    schema_folder: str = "schemas"
    mcp_file: str = "mcp.json"
    """The MCP server list that 1.0 wrote and the CLI does not read."""
    scripts: tuple[str, ...] = ()
    """The hook scripts that aidokit 1.0 is known to have written."""
    hook_files: tuple[str, ...] = ()
    """JSON files that register `scripts`, as `hooks.EVENT[].hooks[].command`."""
    other_files: tuple[str, ...] = ()
    """Recognized files that remain valid and are not changed."""
    is_read: bool = True
    """Whether the CLI reads anything in `engine`."""

    def amended(self, path: str, text: str, addition: str) -> str:
        """Append the user's Markdown `addition` to the prompt in `text`, the file at `path`."""
        return text + addition
