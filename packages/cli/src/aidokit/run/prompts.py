"""Render the builder and reviewer prompts from the brief and the project."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from aidokit_core.contract import ProjectContext, RoleName, SkillTemplate
from aidokit_core.kit.template import format_code, render_template
from aidokit_watchdog.service import Brief, Snapshot, filesystem, globs, secrets

MAX_DIFF_LENGTH = 200_000


class PromptBuilder:
    """Renders prompts from the brief as it was before the run, ignoring the agent's edits to it."""

    def __init__(
        self, snapshot: Snapshot, ctx: ProjectContext, brief: Brief, project_paths: Iterable[str]
    ) -> None:
        self._snapshot, self._ctx, self._brief = snapshot, ctx, brief
        self.brief_text = filesystem.read_text(f"{snapshot.workspace.root}/{brief.path}") or ""
        policy_commands = [
            c.command
            for c in snapshot.settings.policy.validation_commands
            if c.is_always_run or not brief.validation_commands
        ]
        self.validation_commands = list(
            dict.fromkeys([*policy_commands, *brief.validation_commands])
        )
        self._scope_paths = [
            path
            for path in project_paths
            if snapshot.workspace.git.matcher.matches_patterns(brief.scope, path)
        ]
        self._scope_paths += [
            globs.get_literal_prefix(p) for p in brief.scope if not p.startswith("!")
        ]

    def select_skills(self, role: RoleName) -> list[SkillTemplate]:
        """Return the skills that `role` or the scope triggers, or that the brief names."""
        return [
            skill
            for skill in self._ctx.skills
            if role in skill.preloaded_by
            or {role, "always"} & set(skill.auto_load_triggers)
            or f"`{skill.id}`" in self.brief_text
            or any(
                self._snapshot.workspace.git.matcher.matches_patterns(
                    skill.auto_load_triggers, path
                )
                for path in self._scope_paths
            )
        ]

    def render_builder_prompt(
        self, history_lines: Sequence[str] = (), handoff_text: str = ""
    ) -> str:
        """Render the builder's prompt, including `history_lines` and `handoff_text`."""
        brief = self._brief
        history_text = (
            self._render_template("earlier", record=self._quote_text("\n".join(history_lines)))
            if history_lines
            else ""
        )
        return self._render_template(
            "build",
            path=brief.path,
            earlier=f"{history_text}\n{handoff_text}".strip(),
            scope=_format_bullet_list(brief.scope),
            may_delete=", ".join(map(format_code, brief.may_delete)) or "none",
            may_bump=", ".join(map(format_code, brief.may_bump)) or "none",
            validation=_format_bullet_list(self.validation_commands),
            finish=self._snapshot.workspace.format_command("task finish"),
            skills=self._format_skills("builder"),
        )

    def render_review_prompt(self, diff: str) -> str:
        """Render the reviewer's prompt with `diff`, truncated and with secrets masked."""
        if len(diff) > MAX_DIFF_LENGTH:
            diff = (
                diff[:MAX_DIFF_LENGTH].rpartition("\n")[0] + "\n[cut here; the files have the rest]"
            )
        # Mask only by token format: masking by label would also rewrite `token = read()`.
        diff = secrets.mask_secrets(diff, by_label=False)
        return self._render_template(
            "review", diff=self._quote_text(diff), skills=self._format_skills("tester-reviewer")
        )

    def _quote_text(self, text: str) -> str:
        """Fence `text`, and escape each `@path`, because some CLIs would attach that file."""

        def escape_mention(match: re.Match[str]) -> str:
            path = os.path.expanduser(match[1].strip("\"'").rstrip(".,:;)").partition("#")[0])
            is_existing_path = path and os.path.lexists(
                os.path.join(self._snapshot.workspace.root, path)
            )
            return f"\\{match[0]}" if is_existing_path else match[0]

        return _format_code_block(
            re.sub(r"(?<![\w\\])@(\S+)", escape_mention, text.replace("\0", ""))
        )

    def _format_skills(self, role: RoleName) -> str:
        return "\n\n".join(
            f'<skill name="{skill.id}">\n{skill.content}</skill>'
            for skill in self.select_skills(role)
        )

    def _render_template(self, name: str, **variables: str) -> str:
        template = Path(__file__).with_name(f"{name}.md").read_text("utf-8")
        if not variables.get("earlier"):
            template = template.replace("{{earlier}}", "")
        variables |= {"id": self._brief.id, "brief": _format_code_block(self.brief_text)}
        # Some CLIs take the prompt as an argument, which cannot contain NULs or lone surrogates.
        return (
            render_template(template, self._ctx, variables)
            .replace("\0", "")
            .encode(errors="replace")
            .decode()
        )


def _format_bullet_list(items: Iterable[str]) -> str:
    return "\n".join(f"- {format_code(item)}" for item in items)


def _format_code_block(text: str) -> str:
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", text))]))
    return f"{fence}\n{text.replace(chr(13), '').strip(chr(10))}\n{fence}"
