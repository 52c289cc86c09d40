"""Convert the 1.0 `.aido/adapter.md` and `state.json`, removing each field as it is parsed."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from aidokit_core import frontmatter
from aidokit_core.contract import TIER_LEVELS
from aidokit_core.errors import AidokitError
from aidokit_core.install import audit, init
from aidokit_core.install.overlay_tree import OverlayTree
from aidokit_core.install.project_config import CONFIG_PATH, STATE_PATH, ProjectConfig, ProjectState
from aidokit_core.merge.text import is_text, normalize_text
from aidokit_core.migrations.context import MigrationContext
from aidokit_watchdog.service import MASK_TEXT, jsonc, mask_secrets

type LegacyFields = dict[str, Any]
_UNRECOGNIZED_KEY = "unrecognised"
# These keys described the 1.0 adapter or tool; current adapters have their own manifests.
_OBSOLETE_KEYS = (
    "contractVersion specVersion sdkVersion cliTarget capabilityDeclarations capabilities gaps"
)


def pop_field(fields: LegacyFields, aliases: str, *types: type) -> Any:
    """Remove and return the first of `fields` that matches `aliases` and has one of `types`.

    `aliases` is space-separated, and matches keys in any case style. Return None if none matches.
    """
    for alias in aliases.lower().split():
        for key, value in fields.items():
            if re.sub("[-_]", "", str(key).lower()) == alias and isinstance(value, types or object):
                return fields.pop(key)
    return None


def coerce_to_list(value: Any) -> list[Any]:
    """Convert `value` to a list, splitting a string at commas and whitespace."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return value if isinstance(value, list) else [] if value is None else [value]


def read_json(tree: OverlayTree, path: str) -> LegacyFields:
    """Parse the JSON object at `path`; return an empty dict if the file is missing or blank."""
    text = normalize_text(tree.read_text(tree.resolve_project_path(path)) or "")
    fields = dict(jsonc.parse_object(text, path, "MIGRATION_FAILED").value) if text.strip() else {}
    if not is_text(fields):
        message = "it contains a NUL, a lone surrogate such as \\ud800, or bytes that are not UTF-8"
        raise AidokitError("MIGRATION_FAILED", message, "Remove it.", path=path)
    return fields


@dataclass
class LegacyConfig:
    """The fields of the 1.0 manifest and state file that have not been consumed yet."""

    manifest: LegacyFields
    state: LegacyFields

    @classmethod
    def read(cls, tree: OverlayTree) -> Self:
        """Read the manifest and the state file from `tree`, dropping obsolete keys."""
        text = normalize_text(tree.read_text(CONFIG_PATH) or "").replace("\r", "\n")
        if not text.lstrip().startswith("---"):
            fence_match = re.search(r"^```ya?ml\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
            text = f"---\n{fence_match[1] if fence_match else text}"
        # The appended `---` terminates a header that extends to the end of the file.
        fields = frontmatter.convert_to_json(
            frontmatter.split(f"{text}\n---\n", CONFIG_PATH)[0], CONFIG_PATH
        )
        for name in _OBSOLETE_KEYS.split():
            pop_field(fields, name)
        return cls(fields, read_json(tree, STATE_PATH))

    def pop_field(self, aliases: str, *types: type) -> Any:
        """Remove a field from both files, and return its value; the manifest takes precedence."""
        state_value, manifest_value = (
            pop_field(f, aliases, *types) for f in (self.state, self.manifest)
        )
        return state_value if manifest_value is None else manifest_value

    def pop_adapter_names(self) -> list[str]:
        """Remove the adapter field, and return its names in lowercase."""
        raw_names = self.pop_field("adapters adapter", str, list) or pop_field(
            self.manifest, "name", str
        )
        return [str(name).lower() for name in coerce_to_list(raw_names)]

    def build_project_config(self, context: MigrationContext, adapters: list[str]) -> ProjectConfig:
        """Consume the recognized fields, and build the 2.0 config for `adapters`."""
        tree, registry = context.tree, context.registry
        level_name = (self.pop_field("conformance conformanceLevel tier", str) or "").lower()
        if not level_name:
            level_name = "standard"
            context.notes.append("No conformance level was recorded, so the tier is standard.")
        level = next((v for tier, v in TIER_LEVELS.items() if level_name in (tier, v)), None)
        if level is None:
            hint = f"Make it one of: {', '.join(TIER_LEVELS.values())}."
            raise AidokitError(
                "MIGRATION_FAILED", "`conformance` is not valid", hint, path=CONFIG_PATH
            )
        stacks = self.pop_field("stacks stackPacks stackPack stack", str, list)
        if stacks is None:
            detection_notes: list[str] = []
            stacks = list(init.detect_stacks(tree, registry, None, detection_notes))
            context.notes += [
                f"No stack pack was recorded. Detected {line}." for line in detection_notes
            ]
        packs = [
            pack for pack in coerce_to_list(stacks) if pack in registry.list_stack_pack_names()
        ]
        if unknown_packs := [pack for pack in coerce_to_list(stacks) if pack not in packs]:
            self.manifest["stacks"] = unknown_packs
        beads_enabled = self.pop_field("beadsEnabled beads", bool)
        return ProjectConfig(
            contract_version="2.0",
            project_name=self.pop_field("projectName", str) or tree.name,
            adapters=tuple(sorted(adapters)),
            stacks=tuple(sorted(set(packs))),
            conformance=level,
            # By default, assume that the project already has starter docs or declined them.
            brownfield=self.pop_field("brownfield", bool) is not False,
            beads_enabled=(tree.root / ".beads").is_dir()
            if beads_enabled is None
            else beads_enabled,
        )

    def migrate_history(self, context: MigrationContext) -> list[LegacyFields]:
        """Move the 1.0 history to the audit log with secrets masked, and return the new entries.

        The history is not moved if git ignores the state file.
        """
        if context.is_git_ignored(STATE_PATH):
            return []
        records = []
        for aliases, action in (("auditLog audit", "install"), ("syncHistory syncs", "sync")):
            for entry in pop_field(self.state, aliases, list) or ():
                fields = _mask_secrets(entry if isinstance(entry, dict) else {"entry": entry})
                timestamp = pop_field(dict(fields), "timestamp date time installedAt syncedAt")
                common_fields = {"at": timestamp, "aidokitVersion": None, "action": action}
                records.append({**common_fields, "contractVersion": "1.0", **fields})
        audit.append_entries(
            context.tree, sorted(records, key=lambda record: str(record["at"] or ""))
        )
        return records

    def attach_unrecognized_fields(
        self, context: MigrationContext, config: ProjectConfig
    ) -> ProjectConfig:
        """Report the unconsumed fields, and return `config` with them under `unrecognised`."""
        for path, fields in ((CONFIG_PATH, self.manifest), (STATE_PATH, self.state)):
            context.report_unrecognized(
                path, [*map(str, fields)], f"Kept there, under `{_UNRECOGNIZED_KEY}`."
            )
        state = ProjectState(mcps=config.state.mcps, **_wrap_unrecognized_fields(self.state))
        return config.copy_with(state=state, **_wrap_unrecognized_fields(self.manifest))


def _wrap_unrecognized_fields(fields: LegacyFields) -> LegacyFields:
    return {_UNRECOGNIZED_KEY: fields} if fields else {}


def _mask_secrets(value: Any, prefix: str = "") -> Any:
    """Return `value` with secrets masked, recursively.

    `prefix` is the preceding key or argument, which may identify `value` as a secret.
    """
    if isinstance(value, dict):
        return {key: _mask_secrets(item, f"{key}: ") for key, item in value.items()}
    if isinstance(value, list):
        return [_mask_secrets(item, f"{previous} ") for previous, item in pairwise(["", *value])]
    if not isinstance(value, str):
        return value
    return mask_secrets(value) if mask_secrets(f"{prefix}x").endswith("x") else MASK_TEXT
