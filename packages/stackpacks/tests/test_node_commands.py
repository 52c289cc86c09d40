"""Test the validation commands suggested for Node.js projects."""

import pytest


def build_package(**scripts):
    return {"scripts": {name.replace("_", ":"): text for name, text in scripts.items()}}


@pytest.mark.parametrize(
    ("extra_fields", "files", "expected"),
    [
        ({}, {}, "npm run test -- --run"),
        ({}, {"yarn.lock": ""}, "yarn run test --run"),
        ({}, {"bun.lock": ""}, "bun run test --run"),
        ({"packageManager": "pnpm@10.1.0"}, {"package-lock.json": ""}, "pnpm run test --run"),
        ({"packageManager": "other; exit@1"}, {}, "npm run test -- --run"),
    ],
)
def test_command_uses_detected_package_manager(extra_fields, files, expected, get_commands):
    assert get_commands({"package.json": build_package(test="vitest") | extra_fields, **files}) == [
        expected
    ]


@pytest.mark.parametrize(
    "package",
    [
        build_package(test='echo "Error: no test specified" && exit 1'),
        build_package(test="jest --watchAll"),
        build_package(test="jest -u"),
        build_package(test="vitest && tsc"),
        build_package(lint="eslint . --fix"),
        build_package(lint="biome check --write ."),
        build_package(lint="vue-cli-service lint"),
        build_package(format="prettier -w ."),
        build_package(format="oxfmt"),
        build_package(typecheck="tsc -w"),
        build_package(lint="eslint .", prelint="prettier --write ."),
        build_package(lint="npm run tidy && eslint .", tidy="prettier --write ."),
        build_package(lint="run-p lint:*", lint_css="stylelint --fix ."),
        build_package(lint='concurrently "npm:lint:*"', lint_css="stylelint --fix ."),
        build_package(lint='pnpm run "/^lint:.*/"', lint_css="stylelint --fix ."),
        build_package(lint="./tidy.sh"),
        build_package(lint="cd docs && npm run lint"),
        build_package(lint="turbo run lint") | {"workspaces": ["docs"]},
    ],
)
def test_modifying_watching_or_placeholder_script_is_ignored(package, get_commands):
    other_files = {
        "tidy.sh": "eslint --fix .",
        "docs/package.json": build_package(lint="eslint --fix"),
    }
    assert get_commands({"package.json": package, **other_files}) == []


@pytest.mark.parametrize(
    ("package", "expected"),
    [
        (build_package(test="node test.js"), ["test"]),
        (build_package(test="jest --watch", test_ci="jest --watch=false"), ["test:ci"]),
        (build_package(test="react-scripts test"), ["test -- --watchAll=false"]),
        (build_package(test="npm run lint && mocha", lint="eslint ."), ["test"]),
        (build_package(lint="eslint --fix-dry-run . && npm run lint"), ["lint"]),
        (
            build_package(
                test="vitest run", format="prettier --write .", format_check="prettier -c ."
            ),
            ["format:check", "test"],
        ),
    ],
)
def test_read_only_scripts_are_selected_as_checks(package, expected, get_commands):
    assert get_commands({"package.json": package}) == [f"npm run {name}" for name in expected]


def test_build_script_is_used_only_when_its_output_is_gitignored(get_commands):
    package = build_package(build="tsc") | {"devDependencies": {"typescript": "5"}}
    files = {"package.json": package, "tsconfig.json": "{}", "src/a.ts": ""}
    assert get_commands(files) == ["npx --no -- tsc --noEmit"]
    assert get_commands({**files, ".gitignore": "dist\n"}) == ["npm run build"]


def test_workspace_member_check_is_scoped_to_member_and_dependencies(get_contributions):
    files = {
        "package.json": build_package(lint="eslint ."),
        "pnpm-workspace.yaml": "packages: ['packages/*']",
        "pnpm-lock.yaml": "",
        "packages/base/package.json": {"name": "base"},
        "packages/api/package.json": build_package(test="jest", lint="eslint .")
        | {"dependencies": {"base": "workspace:*"}},
    }
    assert [
        (check.command, check.paths) for check in get_contributions(files).validation_commands
    ] == [
        ("pnpm run lint", ()),
        (
            "cd packages/api && pnpm run test",
            ("packages/api/**", "package.json", "pnpm-lock.yaml", "packages/base/**"),
        ),
    ]
