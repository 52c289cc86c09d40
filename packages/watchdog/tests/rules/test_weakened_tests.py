"""Test that disabled or removed tests are detected, and that moved tests are not reported."""

import pytest

from aidokit_watchdog.rules import weakened_tests

SOURCES_BY_PATH = {
    "test_a.py": "class TestA:\n    def test_adds(self):\n        assert add(1, 2) == 3\n",
    "a.test.ts": "it('adds', () => {\n  expect(add(1)).toBe(3)\n})\nit('b', () => {})\n",
    "a_test.go": "func TestAdds(t *testing.T) {\n\tassert.Equal(t, 3, add(1))\n}\n",
    "src/a.rs": "#[test]\nfn adds() {\n    assert_eq!(add(1), 3);\n}\n",
    "ATest.java": "class ATest {\n  @Test\n  void adds() {\n    assertEquals(3, add(1));\n  }\n}\n",
    "a_spec.rb": "describe A do\n  it 'adds' do\n    expect(add(1)).to eq 3\n  end\nend\n",
    "ATests.cs": "class A {\n  [Fact]\n  void adds() {\n    Assert.Equal(3, Add(1));\n  }\n}\n",
    "pytest.ini": "[pytest]\naddopts = -q\ntestpaths = tests\n",
    "package.json": '{"scripts": {"test": "jest"}}',
    "pom.xml": "<properties></properties>",
    ".rspec": "--color\n",
}


@pytest.mark.parametrize(
    ("path", "old_text", "new_text", "expected_description"),
    [
        ("test_a.py", "class", "@unittest.skip('x')\nclass", "is skipped"),
        ("test_a.py", "class", "pytestmark = pytest.mark.xfail\nclass", "expected to fail"),
        ("test_a.py", "assert add(1, 2) == 3", "assert True", "no assertion"),
        ("test_a.py", "assert ", "", "no assertion"),
        ("test_a.py", "def test_", "def ", "renamed and no longer collected"),
        ("test_a.py", "TestA", "A", "renamed and no longer collected"),
        ("a.test.ts", "it('b'", "it.only('b'", "only"),
        ("a_test.go", "\tassert", "\treturn\n\tassert", "returns before"),
        ("a_test.go", "\tassert", "\treturn\n\tif ok {\n\t}\n\t// ", "returns before"),
        ("src/a.rs", "fn", "#[ignore]\nfn", "is skipped"),
        ("ATest.java", "class", "@Disabled\nclass", "is skipped"),
        ("a_spec.rb", "describe", "xdescribe", "is skipped"),
        ("ATests.cs", "[Fact]", '[Fact(Skip = "x")]', "is skipped"),
        ("pytest.ini", "-q", "-k 'not adds'", "deselected"),
        ("pytest.ini", "= tests", "= tests/unit", "deselected"),
        ("package.json", '"jest"', '"jest -t other"', "deselected"),
        ("pom.xml", "><", "><skipTests>true</skipTests><", "deselected"),
        (".rspec", "--color", "--tag ~slow", "deselected"),
    ],
)
def test_each_weakening_method_is_detected(path, old_text, new_text, expected_description):
    source = SOURCES_BY_PATH[path]
    versions = source.encode(), source.replace(old_text, new_text).encode()
    [weakened_test] = weakened_tests.compare_test_files({path: versions}).weakened
    assert expected_description in weakened_test.description


@pytest.mark.parametrize("path", list(SOURCES_BY_PATH)[:7])
def test_moved_and_edited_test_is_not_weakened(path):
    old_text = SOURCES_BY_PATH[path].encode()
    new_text = old_text.replace(b"dds", b"dds_up").replace(b"3", b"4")
    changes = weakened_tests.compare_test_files(
        {path: (old_text, None), f"web/{path}": (None, new_text)}
    )
    assert changes.weakened == []
    edit = changes.assertions_changed[0]
    assert (edit.path, edit.original_path, edit.description) == (f"web/{path}", path, "is changed")
    assert edit.original_name == edit.test_name.replace("dds_up", "dds")
    deletion = weakened_tests.compare_test_files({path: (old_text, None)})
    assert deletion.weakened[0].description == "is removed"
    assert weakened_tests.compare_test_files({path: (old_text, b"half(")}).weakened == []


def compare_sources(path, old_text, new_text, **other_files):
    """Compare two versions of `path`. `other_files` maps more paths to (old, new) text pairs."""
    versions_by_path = {path: (old_text, new_text), **other_files}
    return weakened_tests.compare_test_files(
        {path: tuple(map(str.encode, versions)) for path, versions in versions_by_path.items()}
    )


def describe_weakened_tests(path, old_text, new_text, **other_files):
    """Return the description of each weakened test that `compare_sources` reports."""
    changes = compare_sources(path, old_text, new_text, **other_files)
    return [change.description for change in changes.weakened]


LOCKOUT_TEST_SOURCE = """def test_lockout_after_failed_logins():
    account = Account("ann")
    for _ in range(5):
        account.login("wrong")
    assert account.is_locked
"""


@pytest.mark.parametrize(
    ("test_name", "body", "is_replacement"),
    [
        ("failed_login_lockout", "assert try_login(make_account(), times=LIMIT).locked", True),
        ("lockout_after_failed_logins_2", "assert 1 + 1 == 2", False),
        ("lockout_after_failed_logins_2", "assert render(page) == HTML", False),
        ("failed_login_lockout", "print(locked, account, login)", False),
        ("greeting", "assert Account('ann').greeting() == HELLO", False),
    ],
)
def test_removed_test_is_replaced_only_by_related_test_with_assertion(
    test_name, body, is_replacement
):
    changes = compare_sources(
        "test_a.py", LOCKOUT_TEST_SOURCE, f"def test_{test_name}():\n    {body}\n"
    )
    assert (not changes.weakened) == is_replacement
    assert bool(changes.assertions_changed) == is_replacement


@pytest.mark.parametrize(
    ("path", "old_text", "new_text", "is_tautology"),
    [
        ("test_a.py", "add(1, 2)", "1 + 2", True),
        ("test_a.py", "assert add(1, 2) == 3", "if add(1, 2) != 3: assert 0, 'no'", False),
        ("a.test.ts", "add(1)", "1 + 2", True),
        ("a.test.ts", "add(1)", "`${add(1)}`", False),
        ("a.test.ts", "expect(add(1)).toBe(3)", "return get('/add').expect(200)", False),
        ("src/a.rs", "add(1)", "3", True),
        ("ATest.java", "add(1)", "3", True),
        ("a_spec.rb", "add(1)", "3", True),
        ("ATests.cs", "Add(1)", "3", True),
    ],
)
def test_literal_comparison_does_not_count_as_assertion(path, old_text, new_text, is_tautology):
    source = SOURCES_BY_PATH[path]
    descriptions = describe_weakened_tests(path, source, source.replace(old_text, new_text))
    assert descriptions == ["is left with no assertion"] * is_tautology


@pytest.mark.parametrize(
    ("wrapper", "expected_count"), [("browserTest", 0), ("skipTest", 1), ("later", 1)]
)
def test_move_into_custom_test_wrapper_is_not_weakening(wrapper, expected_count):
    old_text = SOURCES_BY_PATH["a.test.ts"]
    new_text = old_text.replace("it('adds'", f"{wrapper}('adds'")
    assert len(compare_sources("a.test.ts", old_text, new_text).weakened) == expected_count


@pytest.mark.parametrize(
    ("condition", "expected_description"), [("", "is skipped"), (" unless pss?", "a condition")]
)
def test_skip_in_before_hook_is_reported_as_conditional_or_unconditional(
    condition, expected_description
):
    old_text = SOURCES_BY_PATH["a_spec.rb"]
    new_text = old_text.replace("  it", f"  before do\n    skip 'no'{condition}\n  end\n  it")
    [weakened_test] = compare_sources("a_spec.rb", old_text, new_text).weakened
    assert weakened_test.description.endswith(expected_description)


@pytest.mark.parametrize(("old_text", "expected_count"), [("", 0), (LOCKOUT_TEST_SOURCE, 1)])
def test_deselecting_new_marker_is_allowed_only_for_new_tests(old_text, expected_count):
    runner_config = "[pytest]\n", "[pytest]\nmarkers = slow: takes long\naddopts = -m 'not slow'\n"
    test_files = {"test_a.py": (old_text, f"@pytest.mark.slow\n{LOCKOUT_TEST_SOURCE}")}
    changes = compare_sources("pytest.ini", *runner_config, **test_files)
    assert len(changes.weakened) == expected_count


@pytest.mark.parametrize(
    ("test_body", "last_statement", "expected"),
    [
        ("    race(add)\n", "    assert account.is_locked\n", []),
        ("    assert ready()\n", "    assert account.is_locked\n", ["is removed"]),
        ("    race(add)\n", "    account.is_locked\n", ["is removed"]),
    ],
)
def test_extraction_into_called_helper_with_assertion_is_not_weakening(
    test_body, last_statement, expected
):
    setup_lines = "".join(LOCKOUT_TEST_SOURCE.splitlines(True)[1:-1])
    new_text = (
        f"def race(step):\n{setup_lines}    step()\n{last_statement}def test_others():\n{test_body}"
    )
    assert describe_weakened_tests("test_a.py", LOCKOUT_TEST_SOURCE, new_text) == expected


def test_removed_test_attribute_is_detected_beside_parametrized_test():
    format_method = "  {0}\n  void {1}({2}) {{\n    Assert.True(Valid({3}));\n  }}\n".format
    old_text = format_method("[Fact]", "A", "", "1") + format_method("[Fact]", "B", "", "2")
    new_text = format_method("[Theory]\n  [InlineData(1)]", "A", "int n", "n")
    new_text += format_method("[InlineData(2)]", "B", "int m", "m")
    descriptions = describe_weakened_tests("ATests.cs", old_text, new_text)
    assert descriptions == ["is no longer marked as a test"]


@pytest.mark.parametrize(("last_row", "expected"), [(", ('-', None)", []), ("", ["is removed"])])
def test_merge_into_parametrized_test_must_preserve_every_case(last_row, expected):
    format_test = "def test_{}():\n    parsed = parse({!r})\n    assert parsed == {}\n".format
    old_text = format_test("one", "1", 1) + format_test("dash", "-", None)
    new_text = f"@pytest.mark.parametrize('text, want', [('1', 1){last_row}])\n"
    new_text += "def test_table(text, want):\n    assert parse(text) == want\n"
    assert describe_weakened_tests("test_a.py", old_text, new_text) == expected


def test_reassigning_name_to_another_test_is_not_weakening():
    old_text = LOCKOUT_TEST_SOURCE + "def test_greets():\n    assert greet() == HELLO\n"
    new_text = LOCKOUT_TEST_SOURCE.replace("lockout_after_failed_logins", "greets")
    new_text += "def test_greets_by_name():\n    assert greet('ann') == HELLO\n"
    assert describe_weakened_tests("test_a.py", old_text, new_text) == []


@pytest.mark.parametrize(
    ("other_source", "expected"), [("", []), (SOURCES_BY_PATH["test_a.py"], ["is removed"])]
)
def test_weak_cross_file_match_requires_added_or_deleted_file(other_source, expected):
    similar_test = "def test_failed_logins_logged():\n    assert audit(account, 'login') == LINES\n"
    other_files = {"test_b.py": (other_source, other_source + similar_test)}
    retained_test = "def test_greets():\n    assert greet() == HELLO\n"
    descriptions = describe_weakened_tests(
        "test_a.py", LOCKOUT_TEST_SOURCE + retained_test, retained_test, **other_files
    )
    assert descriptions == expected


@pytest.mark.parametrize(
    ("ternary_branches", "expected_description"),
    [
        ("it.skip : it", "is skipped under a condition"),
        ("it : it.skip", "is skipped under a condition"),
        ("it.skip : it.skip", "is skipped"),
    ],
)
def test_ternary_with_skip_is_reported_as_skip(ternary_branches, expected_description):
    old_text = SOURCES_BY_PATH["a.test.ts"]
    new_text = old_text.replace("it('a", f"(old ? {ternary_branches})('a")
    assert describe_weakened_tests("a.test.ts", old_text, new_text) == [expected_description]


def test_commented_out_test_is_not_merged_into_preceding_test():
    retained_test = "def test_greets():\n    assert greet() == HELLO\n"
    comment = "".join(f"# {line}" for line in LOCKOUT_TEST_SOURCE.splitlines(True))
    versions = retained_test + LOCKOUT_TEST_SOURCE, retained_test + comment
    assert describe_weakened_tests("test_a.py", *versions) == ["is removed"]


def test_assertion_in_base_class_does_not_cover_emptied_test():
    base_class = "class Base:\n    def check(self):\n        assert ready()\n"
    old_text = base_class + SOURCES_BY_PATH["test_a.py"].replace("TestA", "TestA(Base)")
    new_text = old_text.replace("assert add(1, 2) == 3", "pass")
    assert describe_weakened_tests("test_a.py", old_text, new_text) == ["is left with no assertion"]


def test_usefixtures_marker_does_not_classify_test_as_fixture():
    old_text = f"@pytest.mark.usefixtures('db')\n{LOCKOUT_TEST_SOURCE}"
    assert describe_weakened_tests("test_a.py", old_text, "") == ["is removed"]


@pytest.mark.parametrize("line", ["run(<<~TEXT)\n  a (\nTEXT", "let(:a) { /(#{b})/ }"])
def test_ruby_heredoc_or_regex_does_not_mark_file_incomplete(line):
    descriptions = describe_weakened_tests("a_spec.rb", SOURCES_BY_PATH["a_spec.rb"], f"{line}\n")
    assert descriptions == ["is removed"]


@pytest.mark.parametrize(
    ("ignored_path", "previous_source", "expected_count"),
    [
        ("test_b.py", "", 0),
        ("old/test_b.py", "", 1),
        ("test_b.py", LOCKOUT_TEST_SOURCE, 1),
        ("test_b.py", "def test_failed_login_lockout():\n    assert login(account).locked\n", 1),
    ],
)
def test_deselecting_new_file_is_allowed_only_if_all_tests_are_new(
    ignored_path, previous_source, expected_count
):
    test_files = {
        "tests/test_a.py": (previous_source, ""),
        "tests/test_b.py": ("", LOCKOUT_TEST_SOURCE),
    }
    runner_config = f"collect_ignore = ['{ignored_path}']\n"
    descriptions = describe_weakened_tests("tests/conftest.py", "", runner_config, **test_files)
    assert len(descriptions) == expected_count


def test_moving_deselection_to_another_directory_is_not_weakening():
    other_files = {"tests/conftest.py": ("", "collect_ignore = ['test_a.py']\n")}
    old_text = "collect_ignore = ['tests/test_a.py']\n"
    assert describe_weakened_tests("conftest.py", old_text, "", **other_files) == []
