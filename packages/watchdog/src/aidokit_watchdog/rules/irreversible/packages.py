"""Command patterns for package managers, build tools and task runners."""

# ruff: noqa: E501
from __future__ import annotations

from aidokit_watchdog.rules.irreversible.matcher import DATA_LOSS_EFFECT, CommandPattern

_NODE_PACKAGE_MANAGERS = "npm pnpm yarn bun"
_PUBLISH_EFFECT = "publishes a package"
_UNPUBLISH_EFFECT = "withdraws a published package"
_TEST_REGISTRIES = "testpypi test-pypi *test.pypi.org* *://localhost* http://localhost* http://127.0.0.1* --registry=http://localhost* --repository=testpypi"
_DATABASE_RESET_TASKS = "db:reset|db:drop|db:wipe|db:nuke|db-reset|db-drop|reset-db|drop-db|reset:db|migrate:reset|migrate:fresh"

# fmt: off
COMMAND_PATTERNS = [
    CommandPattern(f"{_NODE_PACKAGE_MANAGERS} jsr deno lerna changeset vsce ovsx", "publish", _PUBLISH_EFFECT, exempting=_TEST_REGISTRIES),
    CommandPattern("yarn", "... npm publish", _PUBLISH_EFFECT),
    CommandPattern("yarn", "workspace * publish", _PUBLISH_EFFECT),
    CommandPattern(f"{_NODE_PACKAGE_MANAGERS} vsce", "unpublish|deprecate", _UNPUBLISH_EFFECT, exempting=_TEST_REGISTRIES),
    CommandPattern("uv poetry pdm hatch flit rye maturin twine", "publish|upload", _PUBLISH_EFFECT, exempting=_TEST_REGISTRIES),
    CommandPattern("cargo", "publish", _PUBLISH_EFFECT, exempting="-n"),
    CommandPattern("cargo gem", "yank", _UNPUBLISH_EFFECT, exempting="--undo"),
    CommandPattern("gem nuget", "push", _PUBLISH_EFFECT),
    CommandPattern("rake", "release", _PUBLISH_EFFECT),
    CommandPattern("dotnet", "nuget push|delete", "publishes or withdraws a package"),
    CommandPattern("mvn mvnw", "... deploy|deploy:deploy*|release:perform", _PUBLISH_EFFECT),
    CommandPattern("gradle gradlew", "... publish|*:publish|publishPlugins|publishTo*|publishAnd*|publishAll*", _PUBLISH_EFFECT, exempting="*MavenLocal* -m"),
    CommandPattern("sbt", "... publish|+publish|publishSigned|+publishSigned|ci-release", _PUBLISH_EFFECT),
    CommandPattern("nx", "release publish", _PUBLISH_EFFECT, exempting=f"-d {_TEST_REGISTRIES}"),
    CommandPattern("goreleaser", "release", _PUBLISH_EFFECT, exempting="--snapshot --prepare --skip=*publish* --skip-publish publish"),
    CommandPattern("mix", "hex.publish", _PUBLISH_EFFECT),
    CommandPattern("dart flutter", "pub publish", _PUBLISH_EFFECT, exempting="-n"),
    CommandPattern("pod", "trunk push", _PUBLISH_EFFECT),

    # Tasks that are matched by their conventional names
    CommandPattern(_NODE_PACKAGE_MANAGERS, f"run {_DATABASE_RESET_TASKS}", DATA_LOSS_EFFECT, exempts_test_data=True),
    CommandPattern("pnpm yarn bun make just task", _DATABASE_RESET_TASKS, DATA_LOSS_EFFECT, exempting="-n", exempts_test_data=True),
    CommandPattern("mvn mvnw gradle gradlew", "... flyway:clean|*flywayClean|liquibase:dropAll", DATA_LOSS_EFFECT, exempts_test_data=True),
    CommandPattern("dotnet", "ef database drop", DATA_LOSS_EFFECT, exempts_test_data=True),
    CommandPattern("dotnet", "ef database update 0", DATA_LOSS_EFFECT, exempts_test_data=True),
    CommandPattern("cargo", "sqlx database|db drop|reset", DATA_LOSS_EFFECT, exempts_test_data=True),
]
