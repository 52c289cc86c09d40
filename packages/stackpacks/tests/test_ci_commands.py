"""Test that commands from CI workflows and aggregate scripts take precedence over defaults."""

import json

import pytest

GO_FILES = {"go.mod": "module example.com/app\n", "main.go": ""}
DEFAULT_GO_COMMANDS = ["go vet ./...", "go test ./..."]
RACE_COMMAND = "go test -race ./..."
PYTHON_FILES = {
    "pyproject.toml": '[project]\nname = "a"\ndependencies = ["pytest"]',
    "test_a.py": "",
}
UV_FILES = {**PYTHON_FILES, "uv.lock": ""}
MAVEN_FILES = {"pom.xml": "", "src/main/java/A.java": ""}
RUBY_FILES = {"Gemfile": "gem 'rspec'\ngem 'rubocop'", ".rubocop.yml": "", "spec/a_spec.rb": ""}
DOTNET_FILES = {
    "A.sln": "",
    "src/A/A.csproj": "",
    "tests/A.Tests/A.Tests.csproj": "",
    "src/A/A.cs": "",
}


def build_workflow(*steps, on="[pull_request]", name="ci", **job_fields):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    jobs = json.dumps({"check": {"steps": steps, **job_fields}})
    return {f".github/workflows/{name}.yml": f"on: {on}\njobs: {jobs}\n"}


def build_package(**scripts):
    return {
        "package.json": {
            "scripts": {name.replace("_", ":"): script for name, script in scripts.items()}
        }
    }


@pytest.mark.parametrize(
    ("files", "ci_script", "expected"),
    [
        (
            GO_FILES,
            "go mod download\ngo test -race -coverprofile=c.out ./...",
            ["go vet ./...", RACE_COMMAND],
        ),
        (GO_FILES, "gofmt -l .", DEFAULT_GO_COMMANDS),
        (GO_FILES, "go test -tags a ./...\ngo test -tags b ./...", DEFAULT_GO_COMMANDS),
        (PYTHON_FILES, "pytest tests/docs\npytest ${{ matrix.part }}", ["pytest"]),
        (
            GO_FILES | {"Makefile": "test-race:\n\tgo test .\n"},
            "make -j2 deps test-race",
            ["go vet ./...", "make test-race"],
        ),
        (
            GO_FILES | {"Makefile": "ci: up\n\tgo vet\n\tgo test\nup:\n\tdocker push a\n"},
            "make ci",
            DEFAULT_GO_COMMANDS,
        ),
        (
            GO_FILES | {"Makefile": "ci:\n\tgo install a\n\tgo vet\n\tgo test\n"},
            "make ci",
            DEFAULT_GO_COMMANDS,
        ),
        (
            UV_FILES,
            'pytest --cov=a --cov-report xml -m "not e2e"',
            ['uv run --frozen pytest -m "not e2e"'],
        ),
        (UV_FILES, "uv run --all-extras pytest -x", ["uv run --frozen --all-extras pytest -x"]),
        (PYTHON_FILES, "coverage run -m pytest", ["python -m pytest"]),
        (PYTHON_FILES, "flake8 --exit-zero\nblack .", ["pytest"]),
        (
            build_package(test="jest", test_all="jest --ci"),
            "npm ci && npm run test:all",
            ["npm run test:all"],
        ),
        (build_package(test="vitest"), "npm test", ["npm run test -- --run"]),
        (build_package(lint="eslint --fix"), "npm run lint\nnpx prettier --check .", []),
        ({"Cargo.toml": ""}, "cargo test --doc\ncargo +nightly test", ["cargo test"]),
        ({"Cargo.toml": "[workspace]"}, "cargo test --locked", ["cargo test --workspace --locked"]),
        (MAVEN_FILES, "mvn -B -q clean install --file pom.xml", ["mvn -B clean verify"]),
        (
            MAVEN_FILES,
            "mvn verify -DskipTests\nmvn verify deploy\nmvn -Psign verify",
            ["mvn -B test"],
        ),
        ({"build.gradle": ""}, "gradle build --scan\ngradle build -x test", ["gradle build"]),
        (
            RUBY_FILES,
            "bin/rubocop -f github\nbundle exec rspec",
            ["bin/rubocop", "bundle exec rspec"],
        ),
        (RUBY_FILES, "bundle exec rspec\nbundle exec rake test release", ["bundle exec rspec"]),
        (
            RUBY_FILES | {"Rakefile": "task default: %i[spec rubocop]"},
            "bundle exec rake",
            ["bundle exec rake"],
        ),
        (
            DOTNET_FILES,
            'dotnet format\ndotnet test --no-build -c Release --collect:"XPlat Code" --logger trx',
            ["dotnet build", "dotnet test -c Release"],
        ),
    ],
)
def test_every_pack_uses_checks_from_ci(files, ci_script, expected, get_commands):
    assert get_commands(files | build_workflow(ci_script)) == expected


@pytest.mark.parametrize(
    "workflow",
    [
        build_workflow(RACE_COMMAND + " ${{ matrix.flags }}"),
        build_workflow(RACE_COMMAND + " $(touch x)"),
        build_workflow(RACE_COMMAND + " `touch x`"),
        build_workflow(RACE_COMMAND + ' "%TEMP%"'),
        build_workflow(RACE_COMMAND + "; touch x"),
        build_workflow(RACE_COMMAND + " > out.txt"),
        build_workflow(RACE_COMMAND + " && echo ok || true"),
        build_workflow(f"# {RACE_COMMAND}"),
        build_workflow(f"cat <<EOF\n{RACE_COMMAND}\nEOF"),
        build_workflow(f"if false; then\n{RACE_COMMAND}\nfi"),
        build_workflow(f"cd $OTHER\n{RACE_COMMAND}"),
        build_workflow({"run": RACE_COMMAND, "working-directory": "${{ matrix.folder }}"}),
        build_workflow({"run": RACE_COMMAND, "working-directory": ".."}),
        build_workflow({"run": RACE_COMMAND, "env": {"KEY": "${{ secrets.KEY }}"}}),
        build_workflow({"run": RACE_COMMAND, "continue-on-error": True}),
        build_workflow({"run": RACE_COMMAND, "if": "startsWith(github.ref, 'refs/tags/')"}),
        build_workflow(RACE_COMMAND, env={"KEY": "${{ secrets.KEY }}"}),
        build_workflow(RACE_COMMAND, environment="production"),
        build_workflow(RACE_COMMAND, on="{push: {tags: [v*]}}"),
        build_workflow(RACE_COMMAND, on="workflow_dispatch"),
        build_workflow(RACE_COMMAND, name="release"),
        {".gitlab-ci.yml": f"a: {{stage: deploy, script: [{RACE_COMMAND}]}}"},
        {".gitlab-ci.yml": f".a: {{when: manual}}\nb: {{extends: .a, script: [{RACE_COMMAND}]}}"},
        {".gitlab-ci.yml": f"a: {{extends: a, allow_failure: true, script: [{RACE_COMMAND}]}}"},
    ],
)
def test_unsafe_conditional_or_release_ci_step_is_ignored(workflow, get_commands):
    assert get_commands(GO_FILES | workflow) == DEFAULT_GO_COMMANDS


@pytest.mark.parametrize(
    "workflow",
    [
        build_workflow({"run": RACE_COMMAND, "working-directory": "./api/"}),
        build_workflow({"run": RACE_COMMAND, "working-directory": "${{ github.workspace }}/api"}),
        build_workflow(RACE_COMMAND, defaults={"run": {"working-directory": "api"}}),
        build_workflow(f"cd api && {RACE_COMMAND}  # all", on="push"),
        build_workflow("cd lib\r\ncd ../api\r\ngo test \\\n  -race ./...\r\n"),
        {
            ".gitlab-ci.yml": ".b: {before_script: [cd api]}\n"
            f"a: {{extends: .b, script: {RACE_COMMAND}}}"
        },
        {
            ".gitlab-ci.yml": ".s: &s [cd api]\n"
            f"a: {{script: [!reference [.b, c], *s, {RACE_COMMAND}]}}"
        },
        {
            ".gitlab-ci.yml": "include: [{local: /a.yml}]",
            "a.yml": f"a: {{script: [cd api, {RACE_COMMAND}]}}",
        },
    ],
)
def test_command_is_scoped_to_ci_working_directory(workflow, get_contributions):
    checks = get_contributions({"api/go.mod": "", "lib/go.mod": "", **workflow}).validation_commands
    assert [(check.command, check.paths) for check in checks if " test " in check.command] == [
        (f"cd api && {RACE_COMMAND}", ("api/**",)),
        ("cd lib && go test ./...", ("lib/**",)),
    ]


def test_aggregate_script_is_used_unless_it_modifies_files(get_commands):
    scripts = {"lint": "biome check --write", "lint_ci": "biome ci .", "test": "bun test"}
    files = {"bun.lock": "", **build_package(**scripts, check="bun run lint && bun test")}
    assert get_commands(files) == ["bun run lint:ci", "bun run test"]
    assert get_commands(files | build_package(**scripts, check="bun run lint:ci && bun test")) == [
        "bun run check"
    ]


def test_shell_script_is_used_only_if_it_exits_on_error(get_commands):
    def get_commands_with_script(header):
        return get_commands({**UV_FILES, "scripts/test.sh": f"{header}\npytest\necho done\n"})

    assert get_commands_with_script("#!/usr/bin/env bash\nset -eu") == [
        "uv run --frozen bash scripts/test.sh"
    ]
    assert get_commands_with_script("#!/bin/sh -e") == ["uv run --frozen sh -e scripts/test.sh"]
    assert get_commands_with_script("#!/bin/sh") == ["uv run --frozen pytest"]


@pytest.mark.parametrize(
    ("script", "expected_paths"),
    [
        ("bun run --filter site test", ("web/**", "package.json")),
        ("npm test --workspaces", ("web/**", "package.json")),
        ("cd web && npm test", ("web/**", "package.json")),
        ("npm --prefix web test", ("web/**", "package.json")),
        ("jest && npm test -w web", ()),
    ],
)
def test_forwarding_script_is_scoped_to_target_workspace(script, expected_paths, get_contributions):
    files = {
        "package.json": {"workspaces": ["web"], "scripts": {"test": script}},
        "web/package.json": {"name": "site", "scripts": {"test": "playwright test"}},
        "api/go.mod": "",
    }
    paths_by_command = {
        check.command: check.paths for check in get_contributions(files).validation_commands
    }
    assert paths_by_command["npm run test"] == expected_paths
