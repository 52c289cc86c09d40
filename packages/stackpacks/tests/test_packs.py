"""Test the registration, detection and contributions of the built-in stack packs."""

import random
import subprocess

import pytest

import aidokit_stackpacks
from aidokit_core.conformance import assert_conforms
from aidokit_core.contract import DetectContext, StackPack
from aidokit_core.registry.sources import BUILT_IN_DISTRIBUTIONS
from aidokit_core.stacks import detect_stacks, merge_contributions

PACK_NAMES = ["dotnet", "go", "jvm", "node-js", "node-ts", "python", "react", "ruby", "rust"]
PYPROJECT = '[project]\nname = "app"\n'


def build_source_files(directory, suffix, file_count):
    return {f"{directory}/m{index}.{suffix}": "" for index in range(file_count)}


GO_FILES = {"go.mod": "module example.com/app\n", **build_source_files("internal", "go", 20)}
PYTHON_FILES = {"pyproject.toml": PYPROJECT, **build_source_files("app", "py", 20)}
REACT_PACKAGE = {"scripts": {"dev": "vite"}, "dependencies": {"react": "19", "react-dom": "19"}}


def test_packs_are_registered_under_manifest_names(packs):
    assert sorted(packs) == sorted(BUILT_IN_DISTRIBUTIONS["stack pack"]) == PACK_NAMES
    for name, pack in packs.items():
        assert isinstance(pack, StackPack)
        assert pack.manifest.name == name
        assert pack.manifest.pack_version == aidokit_stackpacks.__version__
        assert set(pack.manifest.composes_with) < set(PACK_NAMES)


@pytest.mark.parametrize("name", PACK_NAMES)
def test_pack_detects_every_signal_in_manifest(name, packs, create_context):
    signals = packs[name].manifest.detection_signals
    content = {"dependencies": dict.fromkeys(signals.manifest_deps, "1")}
    assert not packs[name].detect(create_context({})).matched
    for file in (name.replace("*", "app") for name in signals.files):
        files = {file: content, **dict.fromkeys(signals.config_files, "")}
        result = packs[name].detect(create_context(files))
        assert result.confidence == "medium"
        assert file in result.reason


@pytest.mark.parametrize("name", PACK_NAMES)
def test_pack_conforms_at_strict_tier(name, packs):
    assert_conforms(packs[name], "strict")


@pytest.mark.parametrize("name", PACK_NAMES)
def test_suggested_skills_respect_size_limits_and_have_no_placeholders(name, packs, create_context):
    skills = packs[name].suggest_skills(create_context({}))
    assert 1 <= len(skills) <= 2
    for skill in skills:
        assert skill.description.startswith("Use when ")
        assert len(skill.description.encode()) <= 70
        assert (skill.source, skill.source_pack_id) == ("stack-pack", name)
        assert "<REVIEW REQUIRED>" not in skill.content


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"README.md": ""}, {}),
        ({"pom.xml": "", "src/main/java/org/a/b/App.java": "", "web/a.js": ""}, {"jvm": "high"}),
        (
            {
                "package.json": {"exports": "./m0.js"},
                **build_source_files(".", "js", 9),
                "android/build.gradle": "",
                "android/app/src/main/java/Main.java": "",
                "Gemfile": "gem 'cocoapods'",
            },
            {"node-js": "high", "jvm": "low", "ruby": "low"},
        ),
        ({"a.sln": "", "a.vcxproj": "", **build_source_files("src", "cpp", 5)}, {"dotnet": "low"}),
        (build_source_files(".", "py", 2), {"python": "medium"}),
        (
            {
                **GO_FILES,
                "docs/package.json": REACT_PACKAGE,
                **build_source_files("docs/src", "jsx", 50),
            },
            {"go": "high"},
        ),
        ({**GO_FILES, "testdata/a/Cargo.toml": "", "vendor/b/setup.py": ""}, {"go": "high"}),
        ({**GO_FILES, "scripts/requirements.txt": "", "scripts/release.py": ""}, {"go": "high"}),
        ({**GO_FILES, ".gitignore": "/scratch/\n", "scratch/Cargo.toml": ""}, {"go": "high"}),
        ({**GO_FILES, "pyproject.toml": "[tool.codespell]\n"}, {"go": "high", "python": "low"}),
        (
            {
                **PYTHON_FILES,
                "package.json": {"main": "index.js", "devDependencies": {"prettier": "3"}},
            },
            {"python": "high", "node-js": "low"},
        ),
        (
            {
                **PYTHON_FILES,
                "web/package.json": REACT_PACKAGE,
                "web/tsconfig.json": "",
                **build_source_files("web", "tsx", 9),
            },
            {"node-ts": "high", "python": "high", "react": "high"},
        ),
        (
            {"package.json": {}, "tsconfig.json": "", "index.d.ts": "", "index.js": ""},
            {"node-js": "high"},
        ),
        (
            {"package.json": {"devDependencies": {"react": "19"}}, "index.js": ""},
            {"node-js": "high", "react": "low"},
        ),
    ],
)
def test_detect_stacks_returns_expected_packs_and_confidence(
    files, expected, packs, create_context
):
    detections = detect_stacks(packs.values(), create_context(files))
    assert [(pack.manifest.name, result.confidence) for pack, result in detections] == [
        *expected.items()
    ]


@pytest.mark.parametrize(
    ("files", "traits"),
    [
        (
            {"pyproject.toml": PYPROJECT + 'dependencies = ["Flask>=3", "psycopg[c]"]'},
            "backend database",
        ),
        ({"pyproject.toml": PYPROJECT + '[dependency-groups]\ndev = ["flask"]'}, ""),
        ({"package.json": REACT_PACKAGE}, "frontend"),
        ({"package.json": {"dependencies": {"react": "19", "ink": "6"}}}, ""),
        ({"package.json": {"devDependencies": {"express": "5"}}}, ""),
        ({"go.mod": "require (\n\tgithub.com/jackc/pgx/v5 v5.1.0\n)\n"}, "database"),
        ({"go.mod": "require github.com/lib/pq v1.0.0 // indirect\n"}, ""),
        ({"pom.xml": "<artifactId>spring-boot-starter-web</artifactId>"}, "backend"),
        ({"Gemfile": "gem 'rails'\ngem \"pg\"\n# gem 'x'"}, "backend database"),
        ({"a.csproj": '<Project Sdk="Microsoft.NET.Sdk.Web"/>'}, "backend"),
        ({"Cargo.toml": '[dependencies]\naxum = "0.8"'}, "backend"),
    ],
)
def test_traits_are_derived_from_runtime_dependencies(files, traits, get_contributions):
    contributions = get_contributions(files)
    assert contributions.traits == tuple(traits.split())
    assert ("playwright" in contributions.mcps) == (traits == "frontend")


def test_packs_contribute_ignore_lock_and_generated_paths(get_contributions):
    paths = get_contributions({"package.json": {"devDependencies": {"prettier": "3"}}}).paths
    assert paths.ignore_files == (".prettierignore",)
    assert paths.lock_files["yarn.lock"] == ("package.json",)
    assert get_contributions({"package.json": {}}).paths.ignore_files == ()
    assert "vendor/**" in get_contributions({**GO_FILES, "vendor/modules.txt": ""}).paths.generated
    assert "vendor/**" not in get_contributions(GO_FILES).paths.generated
    assert "a.gemspec" in get_contributions({"a.gemspec": ""}).paths.lock_files["Gemfile.lock"]
    lock_files = get_contributions({"src/A.csproj": ""}).paths.lock_files
    assert "A.csproj" in lock_files["packages.lock.json"]


MANIFEST_PATHS = """
pyproject.toml setup.py setup.cfg Pipfile requirements.txt tox.ini tox.toml hatch.toml
noxfile.py ruff.toml .pre-commit-config.yaml package.json pnpm-workspace.yaml lerna.json Makefile
justfile tsconfig.json go.mod .golangci.yml Cargo.toml .gitignore pom.xml build.gradle Gemfile
Rakefile a.gemspec a.sln a.csproj go.work .gitlab-ci.yml .github/workflows/ci.yml"""


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\x00[", b"[" * 5000, b"[1]", b"null", b"1: 2"])
def test_packs_match_malformed_manifests(content, packs, create_context):
    ctx = create_context(dict.fromkeys(MANIFEST_PATHS.split(), content))
    assert len(detect_stacks(packs.values(), ctx)) == 7
    assert "go test ./..." in str(merge_contributions(packs.values(), ctx).validation_commands)


def test_detection_reason_names_unparsable_manifest(packs, create_context):
    def get_detection_reason(text):
        return packs["node-js"].detect(create_context({"package.json": text})).reason

    assert "package.json is empty or cannot be parsed" in get_detection_reason('{"name": "a",}')
    assert "parsed" not in get_detection_reason('{"name": "a"}')


def test_manifest_fields_of_wrong_type_are_ignored(packs, create_context, monkeypatch):
    key_names = """
    tool project dependencies scripts workspaces workspace members packages uv poetry pdm
    hatch envs default test lint group dependency-groups tox env commands repos hooks rev id main
    name packageManager ruff mypy exclude poe tasks cmd optional-dependencies
    on push jobs steps run script extends include env defaults"""
    keys = key_names.split()
    rng = random.Random(0)

    def generate_random_value(depth):
        if depth and rng.random() < 0.7:
            return {key: generate_random_value(depth - 1) for key in rng.sample(keys, 9)}
        return rng.choice([None, 3, True, "", " ", "test", "*", "/", [], [{}, 1, "x", ["y"]]])

    monkeypatch.setattr(DetectContext, "read_manifest", lambda self, path: fields)
    root = create_context(dict.fromkeys(MANIFEST_PATHS.split(), "")).project_root
    for _ in range(25):
        fields = {key: generate_random_value(3) for key in keys}
        assert merge_contributions(packs.values(), DetectContext(root)).languages


def test_detection_starts_no_subprocess(get_contributions, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert get_contributions(
        {**GO_FILES, **PYTHON_FILES, "Makefile": "test:\n\tgo test .\n"}
    ).validation_commands
