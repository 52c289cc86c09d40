"""Tests of loading, validating and creating project skills."""

import pytest

from aidokit_core import kit
from aidokit_core.errors import AidokitError

SKILL_TEXT = "---\ndescription: Use when releasing\n---\n\nTag it.\n"


def write_skill_files(root, files):
    for name, content in files.items():
        file = root / ".aido/skills" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())


def test_missing_skills_directory_yields_no_skills(tmp_path):
    assert kit.load_project_skills(tmp_path) == ()


def test_loader_reads_directories_and_flat_files_and_skips_ignored_files(tmp_path):
    ignored_paths = ["README.md", ".DS_Store", "release/.DS_Store", "release/__pycache__/a.pyc"]
    write_skill_files(tmp_path, dict.fromkeys(ignored_paths, b"\xff"))
    write_skill_files(
        tmp_path,
        {"release/SKILL.md": SKILL_TEXT, "release/more/steps.txt": "1\r\n", "api.md": SKILL_TEXT},
    )
    api_skill, release_skill = kit.load_project_skills(tmp_path)
    assert (api_skill.id, api_skill.source, api_skill.content, api_skill.resources) == (
        "api",
        "project",
        "Tag it.\n",
        {},
    )
    assert (release_skill.id, release_skill.resources) == ("release", {"more/steps.txt": "1\n"})


def test_bom_and_crlf_do_not_change_loaded_skill(tmp_path):
    write_skill_files(tmp_path / "a", {"x.md": SKILL_TEXT})
    write_skill_files(tmp_path / "b", {"x.md": "\ufeff" + SKILL_TEXT.replace("\n", "\r\n")})
    assert kit.load_project_skills(tmp_path / "a") == kit.load_project_skills(tmp_path / "b")


def test_load_skill_preserves_every_header_key():
    header = (
        "name: Go tests\ndescription: >\n  Use when\n  testing\nlicense: MIT\n"
        'autoLoadTriggers: ["**/*_test.go"]\npreloadedBy: [builder]\nrequired: true\n'
    )
    skill = kit.load_skill(f"---\n{header}---\nx", id="go", source="stack-pack", source_pack_id="p")
    assert (skill.name, skill.description) == ("Go tests", "Use when testing")
    assert (skill.auto_load_triggers, skill.preloaded_by) == (("**/*_test.go",), ("builder",))
    assert (skill.required, skill.source_pack_id) == (True, "p")


def build_files_with_header_line(line):
    return {"x.md": SKILL_TEXT.replace("\n---", f"\n{line}\n---")}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"x.md": "Tag it.\n"}, "x.md:1: the skill has no description"),
        ({"x.md": "---\ndescription: a: b\n---\nx"}, "x.md:2: the header is not valid YAML"),
        ({"x.md": "---\ndescription: a\n---\n"}, "x.md:1: the skill has no text"),
        ({"x.md": SKILL_TEXT.replace("when", "w" * 1024)}, "x.md:2: the description is longer"),
        (
            build_files_with_header_line("preloadBy: [builder]"),
            "x.md:3: unknown header key `preloadBy`",
        ),
        (build_files_with_header_line("preloadedBy: [tester]"), "x.md:3: `tester` is not a role"),
        (build_files_with_header_line("autoLoadTriggers: [1]"), "x.md:3: a trigger is not text"),
        (build_files_with_header_line("required: maybe"), "x.md:3: `required` is neither"),
        (build_files_with_header_line("name: [a]"), "x.md:3: `name` is not text"),
        ({"My Skill.md": SKILL_TEXT}, "My Skill.md: 'My Skill' cannot be a skill's name"),
        ({"intake.md": SKILL_TEXT}, "intake.md: `intake` is the name of a verb"),
        ({"x/notes.md": SKILL_TEXT}, "x: this directory has no SKILL.md"),
        ({"x/SKILL.md": SKILL_TEXT, "x.md": SKILL_TEXT}, "x.md: there are two skills named `x`"),
        ({"x/SKILL.md": SKILL_TEXT, "x/a.png": b"\x89PNG"}, "x/a.png: this is not UTF-8 text"),
        ({"x.md": SKILL_TEXT + "x" * 1_000_000}, "x.md: the file is over 1,000,000 bytes"),
    ],
)
def test_invalid_skill_raises_error_with_location_and_hint(tmp_path, files, expected):
    write_skill_files(tmp_path, files)
    with pytest.raises(AidokitError) as exception_info:
        kit.load_project_skills(tmp_path)
    assert str(exception_info.value).startswith(f".aido/skills/{expected}")
    assert exception_info.value.hint


def test_symlink_to_file_outside_project_is_rejected(tmp_path):
    (tmp_path / "private.txt").write_text("mine")
    write_skill_files(tmp_path / "repo", {"x/SKILL.md": SKILL_TEXT})
    (tmp_path / "repo/.aido/skills/x/a.txt").symlink_to(tmp_path / "private.txt")
    with pytest.raises(AidokitError, match="links out of the project"):
        kit.load_project_skills(tmp_path / "repo")


@pytest.mark.parametrize("name", ["release-steps", "no"])
def test_skill_template_loads_unmodified(tmp_path, name):
    template_file = kit.emit_skill_template(name)
    write_skill_files(
        tmp_path, {template_file.path.removeprefix(".aido/skills/"): template_file.content}
    )
    assert template_file.kind == "starter"
    assert [skill.id for skill in kit.load_project_skills(tmp_path)] == [name]


@pytest.mark.parametrize("name", ["", "../x", "Release", "a--b", "x" * 65, "x\n", "intake"])
def test_skill_template_rejects_invalid_name(name):
    with pytest.raises(AidokitError) as exception_info:
        kit.emit_skill_template(name)
    assert exception_info.value.code == "BAD_INVOCATION"
