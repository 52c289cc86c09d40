"""Test the validation commands for Go, Rust, make, just and projects in subdirectories."""

import os
import subprocess

import pytest

GO_FILES = {"go.mod": "module example.com/app\n", "main.go": ""}
RUST_FILES = {"Cargo.toml": '[package]\nname = "app"\n', "src/lib.rs": ""}
DEFAULT_GO_COMMANDS = ["go vet ./...", "go test ./..."]
RUST_WORKFLOW = "steps:\n- run: cargo fmt --check\n- run: cargo clippy -- -D warnings\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, DEFAULT_GO_COMMANDS),
        ({".golangci.yml": ""}, ["golangci-lint run", "go test ./..."]),
        (
            {".golangci.yml": "issues: {fix: true}"},
            ["golangci-lint run --fix=false", "go test ./..."],
        ),
        (
            {"Makefile": "GO ?= go\ntest: unit\nunit:\n\t@$(GO) test .\n"},
            ["go vet ./...", "make test"],
        ),
        (
            {"Makefile": "include a.mk\n", "a.mk": "lint-go:\n\tgo vet .\n"},
            ["make lint-go", "go test ./..."],
        ),
        ({"Makefile": "test: fmt\n\tgo test .\nfmt:\n\tgo fmt ./...\n"}, DEFAULT_GO_COMMANDS),
        (
            {"Makefile": "test:\n\t$(MAKE) a\n\tgo test .\na:\n\tgofmt -s -w .\n"},
            DEFAULT_GO_COMMANDS,
        ),
        (
            {"Makefile": "FLAGS = --fix\nlint:\n\tgolangci-lint run \\\n\t$(FLAGS)\n"},
            DEFAULT_GO_COMMANDS,
        ),
        ({"Makefile": "test:\n\t@echo run go test yourself\n"}, DEFAULT_GO_COMMANDS),
        ({"justfile": "test *args:\n  go test {{args}}\n"}, ["go vet ./...", "just test"]),
        ({"justfile": "test package:\n  go test {{package}}\n"}, DEFAULT_GO_COMMANDS),
    ],
)
def test_go_commands_match_project_config(files, expected, get_commands):
    assert get_commands(GO_FILES | files) == expected


def test_each_go_module_has_separate_commands(get_contributions):
    files = {
        "api/go.mod": "module example.com/api\nrequire example.com/lib v0.0.0\n",
        "api/main.go": "",
        "lib/go.mod": "module example.com/lib\n",
    }
    paths_by_command = {
        check.command: check.paths for check in get_contributions(files).validation_commands
    }
    assert paths_by_command["cd api && go test ./..."] == ("api/**", "lib/**")
    assert paths_by_command["cd lib && go test ./..."] == ("lib/**",)


@pytest.mark.parametrize(
    "go_work_text",
    [
        "go 1.22\nuse ./api // not ./lib\n",
        'use (\r\n\t"./api/"\r\n\t// ./lib\r\n)\r\n',
        "use (api)",
    ],
)
def test_module_omitted_from_go_work_is_checked_with_gowork_off(go_work_text, get_commands):
    commands = get_commands(
        {"go.work": go_work_text, "api/go.mod": "", "lib/go.mod": "", "lib/a.go": ""}
    )
    assert {"cd api && go test ./...", "cd lib && GOWORK=off go test ./..."} < set(commands)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, ["cargo test"]),
        (
            {".github/workflows/ci.yml": RUST_WORKFLOW},
            ["cargo fmt --all --check", "cargo clippy -- -D warnings", "cargo test"],
        ),
        ({"Makefile": "fmt:\n\tcargo fmt\n"}, ["cargo fmt --all --check", "cargo test"]),
        (
            {"Cargo.toml": '[workspace]\nexclude = ["b"]', "a/Cargo.toml": "", "b/Cargo.toml": ""},
            ["cargo test --workspace", "cd b && cargo test"],
        ),
    ],
)
def test_rust_commands_match_project_config(files, expected, get_commands):
    assert get_commands(RUST_FILES | files) == expected


@pytest.mark.skipif(os.name == "nt", reason="the cargo stub is a POSIX script")
@pytest.mark.parametrize("directory", ["my app", "a&b;c", "it's (new)", "-P", "~", "größe", "#1"])
def test_command_quotes_subdirectory_with_special_characters(directory, packs, create_context):
    ctx = create_context({f"{directory}/Cargo.toml": "", "bin/cargo": "#!/bin/sh\npwd -P\n"})
    root = ctx.project_root.resolve()
    (root / "bin/cargo").chmod(0o755)
    (check,) = packs["rust"].suggest_validation_commands(ctx)
    env = {"PATH": str(root / "bin"), "HOME": str(root)}
    output = subprocess.check_output(check.command, shell=True, cwd=root, env=env)
    assert output.decode().strip() == str(root / directory)


@pytest.mark.parametrize("directory", ["$HOME", "a`b`", "%TEMP%"])
def test_directory_name_with_shell_expansion_yields_no_command(directory, get_commands):
    assert get_commands({f"{directory}/Cargo.toml": ""}) == []
