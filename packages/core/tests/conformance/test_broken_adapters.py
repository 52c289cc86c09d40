"""Each adapter check fails, with the expected message, for an adapter with one defect."""

import itertools
import os
import subprocess
from functools import partial

import pytest

from aidokit_adapter_claude_code.adapter import ClaudeCodeAdapter
from aidokit_adapter_claude_code.adapter import adapter as reference_adapter
from aidokit_core.conformance import list_adapter_checks, run_conformance
from aidokit_core.conformance.rule_scenarios import RULE_IDS
from aidokit_core.contract import (
    Capabilities,
    DoctorCheck,
    EmittedFile,
    Enforcement,
    ShellCommand,
)

_COUNTER = itertools.count()


class ConformingAdapter(ClaudeCodeAdapter):
    """Conforming adapter. `fields` override its manifest; `dialect_suffix` extends its dialect."""

    def __init__(self, dialect_suffix="", **fields):
        self.manifest, self.dialect_suffix = (
            reference_adapter.manifest.model_copy(update=fields),
            dialect_suffix,
        )

    def read_dialect_source(self):
        return reference_adapter.read_dialect_source() + self.dialect_suffix

    def extension(self, name):
        return reference_adapter.extension(name)


def override_method(method_name, transform, **fields):
    """Return an adapter that applies `transform` to the return value of `method_name`.

    Another process cannot load this adapter.
    """
    adapter = ConformingAdapter(**fields)
    original_method = getattr(adapter, method_name)
    setattr(adapter, method_name, lambda *arguments: transform(original_method(*arguments)))
    return adapter


def omit_files(method_name, path_fragment):
    return override_method(
        method_name, lambda files: [file for file in files if path_fragment not in file.path]
    )


def transform_contents(method_name, transform):
    def transform_files(files):
        return [file.model_copy(update={"content": transform(file.content)}) for file in files]

    return override_method(method_name, transform_files)


def override_rules_file(**fields):
    return override_method("emit_agent_rules_file", lambda file: file.model_copy(update=fields))


def add_emitted_file(path, content="text\n"):
    extra_file = EmittedFile(path=path, content=content)
    return override_method("emit_engine_config", lambda files: [*files, extra_file])


def add_post_install_command(command, **fields):
    return override_method("post_install", lambda _: [ShellCommand(command=command, **fields)])


def override_enforcement(rule_id, enforcement, **fields):
    return ConformingAdapter(
        enforcement={**reference_adapter.manifest.enforcement, rule_id: enforcement}, **fields
    )


def override_response(response_expression, condition):
    """Return an adapter whose dialect returns `response_expression` when `condition` is true.

    Both are Python expressions over the dialect's `event` and `decision`.
    """
    body = f"{response_expression} if {condition} else original(event, decision)"
    function_source = f"lambda event, decision, original=answer: {body}"
    return ConformingAdapter(
        f"\nfrom aidokit_watchdog.api import Decision\nanswer = {function_source}\n"
    )


def override_payload(payload_expression):
    """Return an adapter whose dialect reads `payload_expression`, evaluated over `payload`."""
    function_source = f"lambda payload, *args, original=read: original({payload_expression}, *args)"
    return ConformingAdapter(f"\nread = {function_source}\n")


class ManifestOnlyAdapter:
    manifest = reference_adapter.manifest


class EnvironmentDependentAdapter(ConformingAdapter):
    def gitignore_entries(self, ctx):
        return [f"/{os.environ.get('USER')}.log"]


class FileWritingAdapter(ConformingAdapter):
    def post_install(self, ctx):
        (ctx.project_root / "installed").write_text("yes")
        return ()


class NetworkImportingAdapter(ConformingAdapter):
    def refresh(self):
        import urllib.request

        return urllib.request


class UndeclaredCommandAdapter(ConformingAdapter):
    def refresh(self):
        return subprocess.run(["claude", "--version"]), subprocess.run(["make", "all"])


class AlwaysPassingDoctorAdapter(ConformingAdapter):
    def doctor(self, ctx):
        return [DoctorCheck(id="fine", label="Fine", severity="pass", message="All is well")]


MCP_ADD_COMMAND = ShellCommand(command="claude", args=("mcp", "add"))
PROMPT_ENFORCEMENT, POST_HOC_ENFORCEMENT = (
    Enforcement(shell="prompt"),
    Enforcement(shell="post-hoc-only"),
)
# Maps a check id to pairs of an adapter factory and a substring of the expected message.
DEFECTIVE_ADAPTERS = {
    "contract.methods": [(ManifestOnlyAdapter, "there is no emit_verbs")],
    "manifest.spec-version": [
        (partial(ConformingAdapter, spec_version="1.0"), "specVersion is 1.0"),
        (partial(ConformingAdapter, sdk_version=">=99"), "excludes aidokit-core"),
        (partial(ConformingAdapter, contract_version="1.0"), "contractVersion is 1.0"),
    ],
    "manifest.cli-target": [
        (partial(ConformingAdapter, cli_target=">=1.0"), "not a name followed by")
    ],
    "manifest.extensions": [
        (partial(override_method, "extension", lambda _: None), "probe is listed")
    ],
    "manifest.capabilities": [
        (partial(ConformingAdapter, capabilities=None), "no capabilities"),
        (
            partial(ConformingAdapter, capabilities=Capabilities(shell_commands=("make",))),
            "`make` is not in",
        ),
        (
            partial(ConformingAdapter, capabilities=Capabilities(network_endpoints=("a.invalid",))),
            "a.invalid",
        ),
    ],
    "manifest.stops-declared": [
        (partial(ConformingAdapter, enforcement={}), "test-loop is not listed"),
        (
            partial(override_enforcement, "scope", PROMPT_ENFORCEMENT),
            "scope is enforced only by the prompt",
        ),
        (
            partial(override_enforcement, "deletion", POST_HOC_ENFORCEMENT, gaps=()),
            "there are no gaps",
        ),
    ],
    "manifest.stops-guarded": [
        (
            partial(override_enforcement, "deletion", PROMPT_ENFORCEMENT),
            "deletion is enforced only by",
        )
    ],
    "manifest.stops-native": [
        (partial(override_enforcement, "deletion", POST_HOC_ENFORCEMENT), "deletion is not")
    ],
    "capabilities.paths-declared": [
        (partial(add_emitted_file, "setup.py"), "setup.py is not declared")
    ],
    "emit-engine.paths-under-engine-dir": [
        (partial(add_emitted_file, "src/x.txt"), "src/x.txt is outside")
    ],
    "capabilities.commands-declared": [
        (partial(add_post_install_command, "claudette"), "is not declared"),
        (
            partial(add_post_install_command, "claude --version && make"),
            "more than its first program",
        ),
        (partial(add_post_install_command, "claude", args=(), cwd="../other"), "runs in ../other"),
    ],
    "capabilities.source-matches": [
        (NetworkImportingAdapter, "uses urllib.request"),
        (UndeclaredCommandAdapter, "starts make, which"),
    ],
    "capabilities.no-side-effects": [(FileWritingAdapter, "post_install writes")],
    "emit-rules.marked-block": [
        (partial(override_rules_file, kind="file"), "cannot preserve the user's text"),
        (partial(override_rules_file, path="CLAUDE.md"), "when core selected"),
    ],
    "emit-rules.complete": [(partial(override_rules_file, content="Be good.\n"), "the rules lack")],
    "emit-engine.hooks-protected": [
        (partial(ConformingAdapter, protected_paths=()), "is not protected")
    ],
    **{
        f"emit-verbs.{verb}-present": [
            (partial(omit_files, "emit_verbs", verb), f"the whole {verb} prompt"),
            (
                partial(transform_contents, "emit_verbs", lambda text: text[:200]),
                f"the whole {verb} prompt",
            ),
            (
                partial(transform_contents, "emit_verbs", lambda text: text + "{{arguments}}"),
                "still contains",
            ),
        ]
        for verb in ("intake", "implement-task", "orchestrator-next")
    },
    "emit-roles.six-present": [
        (partial(omit_files, "emit_roles", "builder"), "builder is missing"),
        (partial(override_method, "emit_roles", lambda _: [], gaps=()), "is missing"),
    ],
    "emit-roles.seven-present": [(partial(omit_files, "emit_roles", "browser"), "browser-tester")],
    "emit-skills.all-present": [
        (partial(omit_files, "emit_skills", "required"), "fixture-required is missing"),
        (partial(omit_files, "emit_skills", "more.md"), "more.md of fixture-pack"),
    ],
    "emit-skills.metadata-kept": [
        (
            partial(transform_contents, "emit_skills", lambda text: text.replace("*.zig", "")),
            "*.zig",
        )
    ],
    "emit-output-styles.present": [(partial(omit_files, "emit_output_styles", ""), "is missing")],
    "emit.well-formed": [
        (partial(add_emitted_file, ".claude/a.json", "{,}"), "a.json cannot be parsed"),
        (partial(add_emitted_file, ".claude/a.toml", "a = "), "a.toml cannot be parsed"),
        (partial(add_emitted_file, ".claude/a.md", "---\na: b: c\n---\n"), "a.md cannot be parsed"),
        (partial(add_emitted_file, ".claude/agents/builder.md"), "emitted twice"),
    ],
    "determinism.repeated-invocation-stable": [
        (
            partial(transform_contents, "emit_roles", lambda text: f"{text}{next(_COUNTER)}"),
            "emit_roles",
        )
    ],
    "determinism.stable-across-processes": [
        (EnvironmentDependentAdapter, "gitignore_entries differs")
    ],
    "mcp.install": [
        (partial(override_method, "install_mcp", lambda _: []), "lacks 'fixture-server'")
    ],
    "mcp.secrets-by-name": [
        (
            partial(override_method, "install_mcp", lambda _: [MCP_ADD_COMMAND]),
            "does not reference its secret's variable",
        )
    ],
    "mcp.remove": [
        (partial(override_method, "install_mcp", lambda _: [MCP_ADD_COMMAND]), "none removes them")
    ],
    "mcp.list": [(partial(override_method, "list_installed_mcps", lambda _: []), "is not listed")],
    "doctor.reports-and-only-reads": [(AlwaysPassingDoctorAdapter, "finds nothing wrong")],
    "sync.plan-is-true": [
        (
            partial(transform_contents, "emit_verbs", lambda text: f"{text}{next(_COUNTER)}"),
            "immediately after",
        )
    ],
    "watchdog.dialect-standalone": [
        (partial(ConformingAdapter, "\nimport yaml\n"), "it imports yaml"),
        (partial(ConformingAdapter, "\nlazy import json\n"), "Python 3.15"),
        (partial(ConformingAdapter, "\n[*row for row in ()]\n"), "Python 3.15"),
        (partial(ConformingAdapter, "\n{**row for row in ()}\n"), "Python 3.15"),
        (partial(ConformingAdapter, "\nmatch 1:\n    case _: pass\n"), "Python 3.10"),
        (partial(omit_files, "emit_watchdog", "claude_code"), "returns no aidokit_dialects"),
    ],
    "watchdog.allows-work": [
        (
            partial(override_response, "original(event, Decision('block', reason='No'))", "True"),
            "refused: No",
        )
    ],
    **{
        f"watchdog.{rule_id}": [
            (
                partial(override_response, "None", f"decision.rule == {rule_id!r}"),
                "but the action was allowed",
            )
        ]
        for rule_id in RULE_IDS
    },
    "watchdog.writes-blocker": [
        (partial(override_payload, "{'hook_event_name': ''}"), "left no blocker")
    ],
    "watchdog.monitoring-stream": [
        (partial(override_payload, "{'hook_event_name': ''}"), "not in the event stream")
    ],
    "watchdog.decisions-supported": [
        (partial(ConformingAdapter, "\nCAN_ASK = False\n"), "require_approval is claimed")
    ],
    "watchdog.protects-itself": [
        (partial(override_response, "None", "'.aido/' in str(event.changes)"), ".aido/policy.json")
    ],
    "watchdog.holds-roles": [
        (
            partial(override_payload, "{**payload, 'agent_type': None}"),
            "tester-reviewer role may write",
        )
    ],
    "watchdog.asks-for-evidence": [
        (partial(override_response, "None", "event.kind == 'stop'"), "no evidence")
    ],
    "watchdog.fails-closed": [
        (partial(omit_files, "emit_engine_config", ""), "a write is allowed")
    ],
    "prove.scripted": [(partial(override_method, "extension", lambda _: None), "cannot drive")],
}


def test_every_check_has_defective_adapter():
    assert {check.id for check in list_adapter_checks()} == {
        f"adapter.{check_id}" for check_id in DEFECTIVE_ADAPTERS
    }


def test_enforcement_claim_on_inapplicable_channel_fails():
    adapter = override_enforcement("deletion", Enforcement(edit_tools="native"))
    (failure,) = run_conformance(adapter, only=["adapter.watchdog.deletion"]).failures
    assert failure.message.startswith("edit tools: the manifest says native, but")


def test_conforming_adapter_passes_every_check():
    report = run_conformance(ConformingAdapter())
    assert (report.format_findings(), report.verified_level) == ([], "strict")


@pytest.mark.parametrize("check_id", DEFECTIVE_ADAPTERS)
def test_defective_adapter_fails_check(check_id):
    for create_adapter, expected_message in DEFECTIVE_ADAPTERS[check_id]:
        report = run_conformance(create_adapter(), "strict", only=[f"adapter.{check_id}"])

        (result,) = report.results
        assert result.status == ("fail" if result.must_from else "warn"), expected_message
        assert expected_message in result.message
        assert result.hint
