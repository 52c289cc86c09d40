"""Test the in-memory state transitions of `Task` and `LoopCounters`."""

import pytest

from aidokit_watchdog.state.counters import LoopCounters, record_failure
from aidokit_watchdog.state.task import Evidence, Task, TaskRecord


@pytest.mark.parametrize(
    ("reasons", "is_strict", "expected_count"),
    [
        (["assert 1 == 2"] * 3, False, 3),
        (["assert 1 == 2", "assert 1...", ""], False, 3),
        (["one", "one", "two"], False, 1),
        (["one", "one", "two"], True, 3),
    ],
)
def test_failure_count_increases_only_for_same_reason_unless_strict(
    reasons, is_strict, expected_count
):
    failures = {}
    for reason in reasons:
        record_failure(
            failures, "test_a", reason, "pytest", is_strict=is_strict, has_progress=False
        )
    assert failures["test_a"].count == expected_count


def test_only_first_edit_after_failed_check_is_counted():
    counters = LoopCounters()
    for has_failed in (False, False, True, False, True, False):
        if has_failed:
            counters.record_failed_check()
        counters.record_edits(["a.py"], count_all=False)
    assert counters.edit_counts == {"a.py": 2}
    counters.record_passed_check()
    assert (counters.edit_counts, counters.is_retry("a.py")) == ({}, False)


def test_task_transitions_through_repair_finish_and_reopen():
    task = Task(TaskRecord.from_json({"id": "T"}))
    task.record_evidence(Evidence(), {})
    task.record_repair()
    task.record_repair()
    task.counters.edit_counts["a.py"] = 2
    assert (task.repair_count, task.is_finished) == (1, False)

    task.record_evidence(Evidence.from_json({"passed": True}), {})
    task = Task.from_json(task.as_json())
    assert (task.repair_count, task.is_finished) == (1, True)
    assert task.counters.edit_counts == {"a.py": 2}

    task.reopen()
    assert (task.is_finished, "evidence" in task.record.as_json()) == (False, False)
