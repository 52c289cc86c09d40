"""Tests of the restoration of the tests inside Rust source files."""

import pytest

from aidokit_watchdog.evidence.inline_tests import restore_inline_tests

OLD_CODE = "pub fn total(price: u32) -> u32 { price }\n"
NEW_CODE = "pub fn total(price: u32) -> u32 { price - 10 }\n"
TEST_FUNCTION = "#[test]\nfn edge() { assert_eq!(total(100), 90); }\n"
TEST_MODULE = f"#[cfg(test)]\nmod tests {{\nuse super::*;\n{TEST_FUNCTION}}}\n"
DOC_EXAMPLE = "/// ```\n/// assert_eq!(shop::total(100), 90);\n/// ```\n"


def restore_text(old: str, new: str) -> str:
    return restore_inline_tests(old.encode(), new.encode()).decode()


@pytest.mark.parametrize(
    "template",
    [
        f"CODE{TEST_MODULE}",
        f"{TEST_FUNCTION}CODE",
        f"{DOC_EXAMPLE}CODE",
        f"// License\n{DOC_EXAMPLE.replace('///', '//!')}\n#![no_std]\nCODE",
        f"pub(crate) mod prices {{\nCODE{TEST_MODULE}}}\n",
        f"impl<T> Cart<T> {{\n{DOC_EXAMPLE}CODE#[cfg(test)]\nfn limit() -> u8 {{ 90 }}\n}}\n",
        'CODE#[cfg(all(feature = "std", test))]\nconst LIMIT: Limit = Limit { value: 90 };\n',
        "CODE#[tokio::test(start_paused = true)]\nasync fn edge() { check([90; 2]) }\n",
        f"CODEproptest! {{\n{TEST_FUNCTION}}}\n",
        f"CODE{TEST_MODULE}".replace("\n", "\r\n"),
        "/* /* } */ { */ fn f<'a>(x: &'a str) { g('{', '\\'', 'é', \"\\\"{\", r#\"\"{\"#) }\n"
        f"CODE{TEST_MODULE}",
    ],
)
def test_restores_edited_test_and_keeps_new_code(template: str) -> None:
    old, expected = template.replace("CODE", OLD_CODE), template.replace("CODE", NEW_CODE)
    assert restore_text(old, expected.replace("90", "100")) == expected
    assert restore_text(old, expected) == expected


@pytest.mark.parametrize(
    "new_tests",
    [
        "",
        "// a comment without a line ending",
        "#[cfg(test)]\nmod tests;\n",
        TEST_MODULE.replace("tests", "renamed"),
        TEST_MODULE.replace("cfg(test)", "cfg(any())"),
    ],
)
def test_restores_removed_test_module(new_tests: str) -> None:
    restored = restore_text(OLD_CODE + TEST_MODULE, NEW_CODE + new_tests)
    assert restored.startswith(NEW_CODE.strip())
    assert f"\n{TEST_MODULE}" in restored
    assert restored.count("mod ") == 1


def test_removes_added_tests() -> None:
    assert restore_text(OLD_CODE, NEW_CODE + TEST_MODULE + TEST_FUNCTION) == NEW_CODE


def test_restores_whole_file_that_only_tests_compile() -> None:
    old = f"#![cfg(test)]\nconst LIMIT: u32 = 90;\n{TEST_FUNCTION}"
    assert restore_text(old, old.replace("90", "100")) == old


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("#[cfg(test)]\nuse std::{fmt, io};\n", "use std::{fmt, io};\n"),
        (OLD_CODE, f"#[cfg(test)]\n{NEW_CODE}"),
        (f"#[cfg(not(test))]\n{OLD_CODE}", f"#[cfg(not(test))]\n{NEW_CODE}"),
        (f"#[cfg(any(test, unix))]\n{OLD_CODE}", f"#[cfg(any(test, unix))]\n{NEW_CODE}"),
        (f"/// Old prose.\n{DOC_EXAMPLE}{OLD_CODE}", f"/// New prose.\n{DOC_EXAMPLE}{NEW_CODE}"),
        ('const TEXT: &str = "#[test] fn a() {}";', 'const TEXT: &str = "#[test] fn b() {}";'),
        (OLD_CODE, "mod unclosed { fn total( {"),
        (OLD_CODE, "} #[derive("),
    ],
)
def test_keeps_changes_outside_tests(old: str, new: str) -> None:
    assert restore_text(old, new) == new
