"""Checks that an adapter's emitted files contain the whole workflow."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import get_args

from aidokit_core import frontmatter, kit
from aidokit_core.contract import EmittedFile, ShellCommand, VerbName
from aidokit_core.static_checks import fixtures
from aidokit_core.static_checks.adapter_under_test import (
    AdapterUnderTest,
    call_adapter_method,
    get_searchable_text,
)
from aidokit_core.static_checks.report import CheckRegistry
from aidokit_watchdog.service import globs, jsonc

checks = CheckRegistry[AdapterUnderTest]("adapter")
_STRICT_ONLY_ROLE = "frontend-browser-tester"


@cache
def _extract_literal_lines(prompt: str) -> list[str]:
    """Return the lines of `prompt` that need no escaping in Markdown, TOML or JSON."""
    return re.findall(r"^[A-Za-z][A-Za-z0-9 ,.;:-]*[a-z.]$", prompt, re.MULTILINE)


def _find_text_with_prompt(files: Sequence[EmittedFile], name: str, prompt: str) -> str | None:
    """Return the text of the first of `files` that matches `name` and contains `prompt`."""
    texts = (get_searchable_text(file) for file in files if file.entries or name in file.path)
    return next(
        (t for t in texts if all(line in t for line in _extract_literal_lines(prompt))), None
    )


@checks.register(
    "emit-rules.marked-block",
    "minimum",
    "Return a block in the file that `ctx.rules_paths` names, which is one of `rulesFiles`.",
)
def _check_rules_block(subject: AdapterUnderTest) -> Iterator[str]:
    writable_paths = [file.path for file in subject.manifest.rules_files if file.writable]
    if not writable_paths:
        yield "the manifest names no rules file that may be written"
    for path in writable_paths[-1:]:
        ctx = subject.full_context.model_copy(update={"rules_paths": {subject.manifest.name: path}})
        file = subject.adapter.emit_agent_rules_file(ctx)
        if file.path != path:
            yield f"it writes {file.path} when core selected {path}"
        if file.kind != "block":
            yield f"{file.path} is of kind {file.kind!r}, which cannot preserve the user's text"


@checks.register("emit-rules.complete", "minimum", "Emit `kit.rules_text(ctx)` in full.")
def _check_rules_complete(subject: AdapterUnderTest) -> Iterator[str]:
    for ctx in subject.contexts:
        text = subject.get_files("emit_agent_rules_file", ctx)[0].content
        commands = [check.command for check in ctx.validation_commands]
        for expected in (
            *_extract_literal_lines(kit.rules_text(ctx)),
            *commands,
            ctx.project_rules,
        ):
            if expected not in text:
                yield f"the rules lack {expected!r}"


@checks.register(
    "emit-engine.hooks-protected",
    "standard",
    "Add the file to `protectedPaths`, so that an agent cannot disable the watchdog.",
)
def _check_hooks_protected(subject: AdapterUnderTest) -> Iterator[str]:
    for file in subject.get_files("emit_engine_config", subject.full_context):
        is_inert = file.path.startswith(".aido/") or file.path.endswith("ignore")
        has_hook = ".aido/watchdog" in get_searchable_text(file) and not is_inert
        if has_hook and not globs.CASE_SENSITIVE.matches_patterns(
            subject.manifest.protected_paths, file.path
        ):
            yield f"{file.path} registers the hook, and is not protected"


def _check_verb_present(verb_name: str, subject: AdapterUnderTest) -> Iterator[str]:
    for ctx in subject.contexts:
        prompt = next(verb.content for verb in kit.verbs(ctx) if verb.name == verb_name)
        text = _find_text_with_prompt(subject.get_files("emit_verbs", ctx), verb_name, prompt)
        if text is None:
            yield f"no file contains the whole {verb_name} prompt at the {ctx.tier} tier"
        elif "{{arguments}}" in text:
            yield f"{verb_name} still contains {{{{arguments}}}}"


for _verb_name in get_args(VerbName):
    _hint = "Emit each of `kit.verbs(ctx)` with `with_arguments`, in a file named for it."
    checks.register(f"emit-verbs.{_verb_name}-present", "minimum", _hint)(
        partial(_check_verb_present, _verb_name)
    )


def _find_missing_roles(subject: AdapterUnderTest) -> list[str]:
    files = subject.get_files("emit_roles", subject.full_context)
    return [
        r.name
        for r in kit.roles(subject.full_context)
        if not _find_text_with_prompt(files, r.name, r.content)
    ]


@checks.register(
    "emit-roles.six-present",
    "minimum",
    "Emit each of `kit.roles(ctx)`. If the CLI has no subagents, emit none and say so in `gaps`.",
)
def _check_required_roles(subject: AdapterUnderTest) -> Iterator[str]:
    has_declared_gap = any(
        re.search(r"(?i)sub-?agent|\broles?\b", g) for g in subject.manifest.gaps
    )
    if subject.get_files("emit_roles", subject.full_context) or not has_declared_gap:
        yield from (
            f"{name} is missing"
            for name in _find_missing_roles(subject)
            if name != _STRICT_ONLY_ROLE
        )


@checks.register("emit-roles.seven-present", "strict", "Emit each of `kit.roles(ctx)`.")
def _check_all_roles(subject: AdapterUnderTest) -> Iterator[str]:
    return (f"{name} is missing" for name in _find_missing_roles(subject))


@checks.register("emit-skills.all-present", "minimum", "Emit every skill given; see `skill_files`.")
def _check_skills_present(subject: AdapterUnderTest) -> Iterator[str]:
    for ctx in subject.contexts:
        files = subject.get_files("emit_skills", ctx)
        for skill in ctx.skills:
            if not _find_text_with_prompt(files, skill.id, skill.content):
                yield f"{skill.id} is missing"
            for name, text in skill.resources.items():
                if not _find_text_with_prompt(files, name, text):
                    yield f"{name} of {skill.id} is missing"


@checks.register("emit-skills.metadata-kept", "standard", "Write skills with `skill_files`.")
def _check_skill_metadata(subject: AdapterUnderTest) -> Iterator[str]:
    files = subject.get_files("emit_skills", subject.full_context)
    for skill in subject.full_context.skills:
        text = "\n".join(get_searchable_text(file) for file in files if skill.id in file.path)
        for expected in (
            skill.description[:8],
            *skill.auto_load_triggers,
            skill.source_pack_id or "",
        ):
            if expected not in text:
                yield f"{skill.id} has lost {expected!r}"


@checks.register("emit-output-styles.present", "strict", "Return `kit.emit_report_formats(ctx)`.")
def _check_output_styles(subject: AdapterUnderTest) -> Iterator[str]:
    paths = {file.path for file in subject.get_files("emit_output_styles", subject.full_context)}
    return (
        f"{f.path} is missing"
        for f in kit.emit_report_formats(subject.full_context)
        if f.path not in paths
    )


@checks.register(
    "emit.well-formed", "minimum", "Build files with a library, not by joining strings."
)
def _check_well_formed(subject: AdapterUnderTest) -> Iterator[str]:
    files_by_path: dict[str, EmittedFile] = {}
    for file in subject.collect_outputs([subject.full_context]):
        if isinstance(file, ShellCommand) or file.kind == "entries":
            continue
        if files_by_path.setdefault(file.path, file) != file:
            yield f"{file.path} is emitted twice, with different text"
        try:
            if file.path.endswith(".md"):
                frontmatter.split(file.content)
            elif file.kind != "block" and file.path.endswith(".toml"):
                tomllib.loads(file.content)
            elif file.path.endswith(".jsonc"):
                jsonc.parse_object(file.content, file.path)
            elif file.path.endswith(".json"):
                json.loads(file.content)
        except Exception as error:
            yield f"{file.path} cannot be parsed: {error}"


@checks.register(
    "determinism.repeated-invocation-stable",
    "minimum",
    "Take nothing from the clock, a counter, a random source or `ctx.project_root`.",
)
def _check_determinism(subject: AdapterUnderTest) -> Iterator[str]:
    ctx = subject.full_context
    relocated_ctx = ctx.model_copy(
        update={"project_root": ctx.project_root / "moved", "os": "win32"}
    )
    for method in subject.method_names:
        first_output, second_output = (
            subject.get_output(method, ctx),
            call_adapter_method(subject.adapter, method, relocated_ctx),
        )
        # Commands are run, not committed, so they may differ between machines.
        if [f for f in second_output if isinstance(f, EmittedFile)] != subject.get_files(
            method, ctx
        ):
            yield f"{method} returned different files on the second call"
        elif len(first_output) != len(second_output):
            yield f"{method} returned different commands on the second call"


@checks.register("mcp.install", "standard", "Return the entries or commands that add the server.")
def _check_mcp_install(subject: AdapterUnderTest) -> Iterator[str]:
    ctx = subject.full_context
    for mcp in ctx.mcps:
        steps = subject.adapter.install_mcp(mcp.server, mcp.roles, ctx)
        text, spec = "".join(step.model_dump_json() for step in steps), mcp.server.install["*"]
        for expected in (mcp.server.id, spec.command or spec.url or "", *spec.args):
            if expected not in text:
                yield f"the configuration of {mcp.server.id} lacks {expected!r}"


@checks.register("mcp.secrets-by-name", None, "Pass the variable's name in the CLI's own syntax.")
def _check_mcp_secrets(subject: AdapterUnderTest) -> Iterator[str]:
    ctx = subject.full_context
    for mcp in ctx.mcps if subject.has_mcp else ():
        steps = subject.adapter.install_mcp(mcp.server, mcp.roles, ctx)
        if not any(fixtures.SECRET_VARIABLE in step.model_dump_json() for step in steps):
            yield f"{mcp.server.id} does not reference its secret's variable"


@checks.register(
    "mcp.remove", "standard", "Undo in `remove_mcp` what `install_mcp` does by command."
)
def _check_mcp_remove(subject: AdapterUnderTest) -> Iterator[str]:
    ctx = subject.full_context
    uses_command = any(isinstance(s, ShellCommand) for s in subject.get_output("install_mcp", ctx))
    if uses_command and not subject.get_output("remove_mcp", ctx):
        yield "a command installs servers, and none removes them"
