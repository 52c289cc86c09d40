"""Which blockers the `approve` verb resolves, depending on the session that sends it."""

from support.agent import InProcessAgent


def test_approve_verb_resolves_last_blocker_of_same_session(task):
    first_agent, second_agent = InProcessAgent(task, "one"), InProcessAgent(task, "other")
    assert "by typing `/approve` here" in first_agent.write_file("Makefile").reason
    second_agent.write_file("README.md")
    assert "may now write Makefile." in first_agent.send_verb("approve").notice
    assert not first_agent.write_file("Makefile").is_refused
    assert second_agent.write_file("README.md").is_refused


def test_approve_verb_from_other_session_grants_nothing(task):
    agent = InProcessAgent(task)
    agent.write_file("Makefile")
    agent.run_script("echo 'def test_main(): pass' > tests/test_main.py")
    agent.finish_task()
    for arguments in ("", "all", task.get_status()["blockers"][0]["id"]):
        notice = InProcessAgent(task, "second").send_verb("approve", arguments).notice
        assert "nothing was approved: the blockers belong to another session" in notice
    assert task.get_status()["task"]["grants"] == []
    notice = agent.send_verb("approve", "all").notice
    assert "write Makefile" in notice and "out of the test run" in notice
