"""Data models of briefs and reports. In a report, a field's title is its section heading."""

from typing import Annotated, Literal

from pydantic import Field

from aidokit_core.contract import Frozen

NonBlankText = Annotated[str, Field(pattern=r"\S")]
NonEmptyTextList = Annotated[tuple[NonBlankText, ...], Field(min_length=1)]


class TaskBrief(Frozen):
    """The task definition that the user approves: agent-artifacts/task-briefs/ID.md."""

    id: NonBlankText
    title: NonBlankText
    goal: NonBlankText
    scope: NonEmptyTextList
    acceptance: NonEmptyTextList
    validation: tuple[NonBlankText, ...] = ()
    depends_on: tuple[NonBlankText, ...] = ()
    may_delete: tuple[NonBlankText, ...] = ()
    may_bump: tuple[NonBlankText, ...] = ()
    may_drop_tests: tuple[NonBlankText, ...] = ()


class ChangeSummary(Frozen):
    """The builder's report: agent-artifacts/change-summaries/ID.md."""

    id: NonBlankText
    summary: NonBlankText = Field(title="Summary", description="what changed, and why")
    files: NonEmptyTextList = Field(title="Files", description="each file that changed")
    evidence: NonEmptyTextList = Field(
        title="Evidence", description="what was run, with its result"
    )
    decisions: tuple[NonBlankText, ...] = Field(default=(), title="Decisions")
    concerns: tuple[NonBlankText, ...] = Field(default=(), title="Concerns")


class TestReport(Frozen):
    """The review report: agent-artifacts/test-reports/ID.md. Only a FAIL has blocking findings."""

    __test__ = False  # pytest would collect it

    id: NonBlankText
    verdict: Literal["PASS", "FAIL"]
    acceptance: NonEmptyTextList = Field(
        title="Acceptance", description="each item, as met or not met"
    )
    commands: NonEmptyTextList = Field(
        title="Commands", description="what was run, with its result"
    )
    blocking_findings: tuple[NonBlankText, ...] = Field(default=(), title="Blocking findings")
    suggestions: tuple[NonBlankText, ...] = Field(default=(), title="Suggestions")


class MaintenanceReport(Frozen):
    """The maintainer's report: agent-artifacts/maintenance-reports/ID.md."""

    id: NonBlankText
    docs: NonBlankText = Field(
        title="Docs", description="the pages that changed, or why none had to"
    )
    changelog: NonBlankText = Field(
        title="Changelog", description="the entry, or why there is none"
    )
    follow_ups: tuple[NonBlankText, ...] = Field(default=(), title="Follow-ups")


class Blocker(Frozen):
    """The report of a blocked task: agent-artifacts/blockers/blocker-ID.md."""

    id: NonBlankText
    stage: NonBlankText = Field(title="Stage", description="the stage that the task was in")
    trigger: NonBlankText = Field(title="Trigger", description="what stopped the work")
    last_actions: tuple[NonBlankText, ...] = Field(
        title="Last 10 actions", description="up to ten actions, oldest first", max_length=10
    )
    next_step: NonBlankText = Field(
        title="Next step", description="what the user has to do or decide"
    )
