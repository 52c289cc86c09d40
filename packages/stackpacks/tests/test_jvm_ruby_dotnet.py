"""Test the default validation commands of JVM, Ruby and .NET projects without CI workflows."""

import os

import pytest

RAILS_FILES = {"Gemfile": "gem 'rails'", "config/application.rb": "", "test/a_test.rb": ""}
RSPEC_FILES = {
    "Gemfile": "gemspec",
    "a.gemspec": "s.add_development_dependency 'rspec'",
    "spec/a.rb": "",
}
XUNIT_REFERENCE = '<PackageReference Include="xunit" />'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pom.xml": "", "core/pom.xml": ""}, ["mvn -B test"]),
        ({"api/settings.gradle.kts": "", "api/a/build.gradle.kts": ""}, ["cd api && gradle check"]),
        ({"pom.xml": "", "Makefile": "test:\n\tmvn test\n"}, ["make test"]),
        ({"pom.xml": "", "Makefile": "test:\n\tmvn spotless:apply test\n"}, ["mvn -B test"]),
        (RAILS_FILES, ["bundle exec rails test"]),
        (RSPEC_FILES, ["bundle exec rspec"]),
        (
            RSPEC_FILES | {"Rakefile": "task :default => [:spec, 'rubocop:autocorrect']"},
            ["bundle exec rspec"],
        ),
        (
            RSPEC_FILES | {"Gemfile": "gem 'standard'"},
            ["bundle exec standardrb --no-fix", "bundle exec rspec"],
        ),
        ({"a.gemspec": "", "Rakefile": "Rake::TestTask.new"}, ["rake test"]),
        ({"A.csproj": ""}, ["dotnet build"]),
        (
            {"A.csproj": "", "My App.sln": "", "t/T.csproj": XUNIT_REFERENCE},
            ['dotnet build "My App.sln"', 'dotnet test "My App.sln"'],
        ),
        ({"A.csproj": "", "$(x).sln": ""}, []),
        (
            {"src/A.slnx": "", "src/A/A.csproj": "", "tests/T.csproj": XUNIT_REFERENCE},
            ["cd src && dotnet build", "cd src && dotnet test"],
        ),
        (
            {"A/A.csproj": "", "tests/T.csproj": XUNIT_REFERENCE},
            ["cd A && dotnet build", "cd tests && dotnet build", "cd tests && dotnet test"],
        ),
    ],
)
def test_default_commands_match_build_files(files, expected, get_commands):
    assert get_commands(files) == expected


def test_dotnet_test_paths_include_sibling_projects(get_contributions):
    checks = get_contributions(
        {"A/A.csproj": "", "tests/T.csproj": XUNIT_REFERENCE}
    ).validation_commands
    assert "A/**" in checks[-1].paths


def test_secondary_build_tool_is_scoped_to_its_build_files(get_contributions):
    maven_check, gradle_check = get_contributions(
        {"pom.xml": "", "build.gradle": ""}
    ).validation_commands
    assert (maven_check.command, maven_check.paths) == ("mvn -B test", ())
    assert (gradle_check.command, gradle_check.paths[0]) == ("gradle check", "**/*.gradle*")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no execute permission bit")
@pytest.mark.parametrize(("mode", "wrapper_command"), [(0o755, "./gradlew"), (0o644, "sh gradlew")])
def test_gradle_wrapper_is_used_with_or_without_execute_bit(
    mode, wrapper_command, packs, create_context
):
    ctx = create_context({"build.gradle": "", "gradlew": ""})
    (ctx.project_root / "gradlew").chmod(mode)
    assert [check.command for check in packs["jvm"].suggest_validation_commands(ctx)] == [
        f"{wrapper_command} check"
    ]
