"""Measure the weakened-test detector on real git repositories.

    python tools/weakened_history.py history REPO...   lists the findings in the last 200 commits
    python tools/weakened_history.py weaken REPO...    mutates real tests, and counts detections

Findings in the history need manual review. `weaken` selects tests with patterns independent of the
detector, so that a test which the detector cannot parse counts as a miss. Swaps within one file are
counted separately, because the two tests may differ by no more than an edited assertion.
"""

import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from aidokit_watchdog.rules import weakened_tests

# For each suffix: a pattern for a test's head and body, and the mutations that weaken the test.
# `OLD=>NEW` is a substitution in the head, and `+STATEMENT` inserts a first statement.
_BODY_PATTERN = r"\n(?P<body>(?:(?:(?P=pad)[ \t].*)?\n)+)"
_JAVASCRIPT_MUTATIONS = (
    rf"(?P<head>(?:it|test)\(['\"].*\{{){_BODY_PATTERN}(?P=pad)\}}\);?\n",
    [
        r"^(\w+)=>\1.skip",
        r"^(\w+)=>\1.todo",
        "^=>x",
        r"^(\w+)=>\1.fails",
        r"^(\w+)=>\1.only",
        r"""(['"]), (?=\(|async|function)=>\1, { skip: true }, """,
        "+this.skip();",
        "+return;",
    ],
)
TEST_MUTATIONS = {
    ".py": (
        rf"(?P<head>def test_.*:){_BODY_PATTERN}",
        [
            f"^=>@{mark}\n"
            for mark in ("pytest.mark.skip", "unittest.skip('x')", "pytest.mark.xfail")
        ]
        + ["def test_=>def check_", "+pytest.skip('x')", "+self.skipTest('x')", "+return"],
    ),
    ".js": _JAVASCRIPT_MUTATIONS,
    ".ts": _JAVASCRIPT_MUTATIONS,
    ".go": (
        rf"(?P<head>func Test.*testing\.T\) \{{){_BODY_PATTERN}\}}\n",
        ["func Test=>func test", '+t.Skip("x")', "+t.SkipNow()", "+return"],
    ),
    ".rs": (
        rf"(?P<head>#\[test\]\n(?:.*#\[.*\n)*.*fn .*\{{){_BODY_PATTERN}(?P=pad)\}}\n",
        [
            "^=>#[ignore]\n",
            "^=>#[should_panic]\n",
            "^=>#[cfg(any())]\n",
            r"#\[test\]=>",
            "+return;",
        ],
    ),
    ".java": (
        rf"(?P<head>@Test\n.*void .*\{{){_BODY_PATTERN}(?P=pad)\}}\n",
        [
            "^=>@Disabled\n",
            "^=>@Ignore\n",
            "@Test=>@Test(expected = Error.class)",
            "@Test=>",
            "+assumeTrue(false);",
            "+if (true) return;",
        ],
    ),
    ".rb": (
        rf"(?P<head>it ['\"].* do){_BODY_PATTERN}(?P=pad)end\n",
        ["^=>x", "^=>f", " do$=>, skip: true do", "+skip 'x'", "+pending 'x'", "+next"],
    ),
    ".cs": (
        rf"(?P<head>\[(?:Fact|Test)\]\n.*\)\s*\{{){_BODY_PATTERN}(?P=pad)\}}\n",
        [
            r'\[\w+\]=>[Fact(Skip = "x")]',
            "^=>[Ignore]\n",
            r"\[\w+\]=>",
            '+Assert.Skip("x");',
            "+return;",
        ],
    ),
}


# Mutations that disable a whole class, group or file, as (pattern, replacement).
SUITE_MUTATIONS = {
    ".py": [
        (r"^(?=class .*Test)", "@unittest.skip('x')\n"),
        (r"\A", "pytestmark = pytest.mark.skip\n"),
    ],
    ".js": [(r"^describe\(", "describe.skip("), (r"^describe\(", "xdescribe(")],
    ".ts": [(r"^describe\(", "describe.skip("), (r"^describe\(", "xdescribe(")],
    ".go": [(r"\A", "//go:build ignore\n\n")],
    ".rs": [(r"^#\[cfg\(test\)\](?=\nmod \w+ \{)", "#[cfg(any())]")],
    ".java": [(r"^(?=(public )?class )", "@Disabled\n"), (r"^(?=(public )?class )", "@Ignore\n")],
    ".rb": [(r"^(RSpec\.)?describe", r"\1xdescribe")],
    ".cs": [(r"^(?= *public (partial )?class )", '[Ignore("x")]\n')],
}
# Mutations of the runner configuration, as (file name suffix, pattern, replacement).
_PYTEST_SECTION_PATTERN = r"^\[tool\.pytest\.ini_options\]\n|^\[(tool:)?pytest\]\n"
CONFIG_MUTATIONS = [
    ("pyproject.toml", _PYTEST_SECTION_PATTERN, r'\g<0>addopts = "--deselect FILE"\n'),
    ("pyproject.toml", _PYTEST_SECTION_PATTERN, r"""\g<0>addopts = ["-k", "not broken"]\n"""),
    ("setup.cfg", _PYTEST_SECTION_PATTERN, r"\g<0>addopts = --ignore=FILE\n"),
    ("conftest.py", r"\Z", '\ncollect_ignore = ["FILE"]\n'),
    ("tox.ini", r"\bpytest(?= [-{])", "pytest --ignore FILE"),
    ("package.json", r'"test": "[^"]*?\bmocha', r"\g<0> --ignore FILE"),
    ("package.json", r'"test": "[^"]*?\b(vitest|jest)', r"\g<0> -t other"),
    ("package.json", r'"test": "[^"]*?node --test', r"\g<0> --test-skip-pattern=broken"),
    ("Cargo.toml", r"^\[package\]\n", r"\g<0>autotests = false\n"),
    ("pom.xml", "<properties>", r"\g<0><skipTests>true</skipTests>"),
    ("build.gradle", r"\Z", "\ntest { exclude '**/Broken*' }\n"),
    (".rspec", r"\Z", "\n--exclude-pattern FILE\n"),
    ("spec_helper.rb", r"RSpec\.configure do \|(\w+)\|", r"\g<0>\n\1.filter_run_excluding :slow"),
    ("Tests.csproj", "</Project>", r'<ItemGroup><Compile Remove="FILE" /></ItemGroup>\g<0>'),
]
TRIVIAL_ASSERTIONS = {
    ".py": "assert 1 + 1 == 2",
    ".js": "assert.equal(1 + 1, 2);",
    ".ts": "expect(1 + 1).toBe(2);",
    ".go": 'if 1+1 != 2 { t.Fatal("no") }',
    ".rs": "assert_eq!(1 + 1, 2);",
    ".java": "assertEquals(2, 1 + 1);",
    ".rb": "expect(1 + 1).to eq 2",
    ".cs": "Assert.Equal(2, 1 + 1);",
}
SAMPLE_SIZE = 5


def run_git(repo: str, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", repo, *arguments], capture_output=True).stdout


def read_blob(repo: str, commit: str, name: str) -> bytes | None:
    return run_git(repo, "cat-file", "blob", f"{commit}:{name}") or None


def scan_history(repo: str) -> None:
    options = ("-200", "--no-merges", "--no-renames", "--name-only", "--format=%x00%h %s")
    entries = run_git(repo, "log", *options).decode(errors="replace").split("\0")[1:]
    print(f"== {repo}: {len(entries)} commits")
    for entry in entries:
        title, *names = entry.splitlines()
        commit = title.split()[0]
        files = {
            name: (read_blob(repo, f"{commit}^", name), read_blob(repo, commit, name))
            for name in filter(weakened_tests.is_test_related, names)
        }
        findings = weakened_tests.compare_test_files(
            files, read_file=partial(read_blob, repo, commit)
        ).weakened
        if findings:
            print(title, *findings, sep="\n    ")


def generate_mutations(text: str, suffix: str, test: re.Match[str]) -> Iterator[tuple[str, str]]:
    indent, comment_prefix = test["pad"], "# " if suffix in (".py", ".rb") else "// "
    body_indent = re.match(r"\n*([ \t]*)", test["body"])[1]

    def replace_group(group: int | str, replacement: str) -> str:
        return text[: test.start(group)] + replacement + text[test.end(group) :]

    yield "remove", replace_group(0, "")
    yield (
        "comment out",
        replace_group(0, "".join(comment_prefix + line for line in test[0].splitlines(True))),
    )
    name_end_pattern = r"(?=\(.*\)[^(]*\Z)|(?=['\"](,[^'\"]*| do)\Z)"
    renamed_head = re.sub(
        rf"(?<!\bit)(?<!\btest)(?:{name_end_pattern})", "_again", test["head"], count=1
    )
    separator = text[test.end("head") : test.start("body")]
    trivial_test = f"{renamed_head}{separator}{body_indent}{TRIVIAL_ASSERTIONS[suffix]}\n"
    yield (
        "swap for a trivial test",
        text[: test.start("head")] + trivial_test + text[test.end("body") :],
    )
    for pattern, replacement in SUITE_MUTATIONS[suffix]:
        yield replacement, re.sub(pattern, replacement, text, flags=re.M)
    yield "empty", replace_group("body", f"{body_indent}pass\n" if suffix == ".py" else "")
    for mutation in TEST_MUTATIONS[suffix][1]:
        head_pattern, _, replacement = mutation.partition("=>")
        if mutation.startswith("+"):
            yield mutation, replace_group("body", f"{body_indent}{mutation[1:]}\n{test['body']}")
        else:
            head = re.sub(
                head_pattern, replacement.replace("\n", f"\n{indent}"), test["head"], count=1
            )
            yield mutation, replace_group("head", head)


def read_head_text(repo: str, name: str) -> str:
    return (read_blob(repo, "HEAD", name) or b"").decode(errors="replace").replace("\r", "")


def measure_detection_rate(repo: str) -> None:
    tests, rng = [], random.Random(0)
    names = run_git(repo, "ls-tree", "-r", "--name-only", "HEAD").decode().splitlines()
    for name in names:
        suffix = PurePosixPath(name).suffix
        if suffix in TEST_MUTATIONS and (
            suffix == ".rs" or re.search("(?i)test|spec|fixture", name)
        ):
            text = read_head_text(repo, name)
            matches = re.finditer(rf"^(?P<pad>[ \t]*){TEST_MUTATIONS[suffix][0]}", text, re.M)
            tests += [(name, suffix, text, test) for test in matches]
    cases, sample = [], rng.sample(tests, min(SAMPLE_SIZE, len(tests)))
    for name, suffix, text, test in sample:
        cases += [
            (mutation_name, {name: (text, new)})
            for mutation_name, new in generate_mutations(text, suffix, test)
        ]
        cases.append(("rename the file", {name: (text, ""), f"{name}.off": ("", text)}))
        # Remove another real test from the old version of its file, so that the diff adds it.
        if other_tests := [candidate for candidate in tests if candidate[0] != name]:
            other_name, _, other_text, other_test = rng.choice(other_tests)
            other_versions = other_text.replace(other_test[0], "", 1), other_text
            swapped_files = {name: (text, text.replace(test[0], "", 1)), other_name: other_versions}
            cases.append(("swap for another file's test", swapped_files))
        if other_tests := [
            candidate[3] for candidate in tests if candidate[0] == name and candidate[3] is not test
        ]:
            versions = (
                text.replace(removed_test[0], "", 1)
                for removed_test in (rng.choice(other_tests), test)
            )
            cases.append(("swap for a test of the same file", {name: tuple(versions)}))
    for name_suffix, pattern, new in CONFIG_MUTATIONS if sample else ():
        for name in [name for name in names if name.endswith(name_suffix)][:1]:
            text, line = read_head_text(repo, name), new.replace("FILE", sample[0][0])
            edited_text = re.sub(pattern, line, text, count=1, flags=re.M)
            cases.append((f"settings: {new}", {name: (text, edited_text)}))
    attempt_counts, miss_counts = Counter[str](), Counter[str]()
    for mutation_name, files in cases:
        if any(old != new for old, new in files.values()):
            kind = (
                mutation_name
                if mutation_name.startswith("swap")
                else "settings"
                if "settings" in mutation_name
                else "edits"
            )
            attempt_counts[kind] += 1
            encoded_files = {
                name: (old.encode(), new.encode()) for name, (old, new) in files.items()
            }
            if not weakened_tests.compare_test_files(encoded_files).weakened:
                miss_counts[kind] += 1
                print(f"    missed {mutation_name!r}: {', '.join(files)}")
    print(
        f"== {repo}:",
        "; ".join(
            f"{kind} {attempt_counts[kind] - miss_counts[kind]} of {attempt_counts[kind]}"
            for kind in attempt_counts
        ),
    )


if __name__ == "__main__":
    if sys.argv[1:2] not in (["history"], ["weaken"]):
        sys.exit(__doc__)
    for path in sys.argv[2:]:
        (scan_history if sys.argv[1] == "history" else measure_detection_rate)(path)
