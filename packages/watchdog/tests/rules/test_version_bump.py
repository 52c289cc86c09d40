"""Test version bump detection.

In each template, OWN is the placeholder for the package version and OTHER for any other version.
"""

import pytest

from aidokit_watchdog.rules.version_bump import is_manifest, is_version_changed

POM_TEMPLATE = """<?xml version="1.0"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <parent><version>OTHER</version><relativePath/></parent>
  <!-- <version>OTHER</version> -->
  <version>OWN</version>
  <properties><revision>OWN</revision><java.version>OTHER</java.version></properties>
  <dependencies><dependency><version>OTHER</version></dependency></dependencies>
</project>"""
CSPROJ_TEMPLATE = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup Condition="'$(Major)' > '1'">
    <LangVersion>OTHER</LangVersion>
    <Version>OWN</Version>
  </PropertyGroup>
  <ItemGroup>
    <PackageReference Include="a" Version="OTHER" />
    <PackageReference Include="b"><Version>OTHER</Version></PackageReference>
  </ItemGroup>
</Project>"""
GRADLE_TEMPLATE = """plugins {
  id 'org.springframework.boot' version 'OTHER'
}
def sources = "src/**/*.java {"
version = 'OWN'
/*
version = 'OTHER'
*/
jacoco {
  version = 'OTHER'
}
"""
MANIFEST_TEMPLATES = [
    ("api/pom.xml", POM_TEMPLATE),
    ("pom.xml", POM_TEMPLATE.replace("<version>OWN", "<version>${revision}")),
    ("pom.xml", POM_TEMPLATE.removesuffix("</project>")),
    ("build.gradle", GRADLE_TEMPLATE),
    ("build.gradle", GRADLE_TEMPLATE.replace("version = 'OWN'", "version 'OWN'")),
    ("build.gradle.kts", 'allprojects {\n  version = "OWN"\n}\nval kotlinVersion = "OTHER"'),
    ("app/build.gradle", 'android {\n defaultConfig {\n  versionName "OWN"\n }\n}'),
    ("gradle.properties", "version=OWN\nkotlinVersion=OTHER\n#version=OTHER"),
    ("gradle.properties", "VERSION_NAME = OWN\nkotlin.version=OTHER"),
    ("a.gemspec", 's.version = "OWN"\ns.required_ruby_version = "OTHER"'),
    ("lib/a/version.rb", "module A\n  VERSION = 'OWN'.freeze\n  MIN_RUBY_VERSION = 'OTHER'\nend"),
    ("version.rb", 'MAJOR = 1\nMINOR = OWN\nSTRING = [MAJOR, MINOR].join(".")'),
    ("src/A/A.B.csproj", CSPROJ_TEMPLATE),
    (
        "Directory.Build.props",
        CSPROJ_TEMPLATE.replace("Version>OWN</Version", "VersionPrefix>OWN</V"),
    ),
    ("a.nuspec", '<package><metadata><version>OWN</version><dependency version="OTHER"/>'),
    ("AssemblyInfo.cs", '[assembly: AssemblyVersion("OWN")]\n// [assembly: AssemblyVersion("OTHER'),
    ("version.json", '{"version": "OWN", "nugetPackageVersion": {"semVer": "OTHER"}}'),
]


@pytest.mark.parametrize(
    "convert_format", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")]
)
@pytest.mark.parametrize(("path", "template"), MANIFEST_TEMPLATES)
def test_only_package_version_change_is_bump(path, template, convert_format):
    def render_manifest(package_version, other_version):
        return template.replace("OWN", package_version).replace("OTHER", other_version)

    original_text = render_manifest("1", "7")
    converted_text = convert_format(original_text)
    assert is_manifest(path)
    assert is_version_changed(path, converted_text, convert_format(render_manifest("2", "7")))
    assert not is_version_changed(path, original_text, convert_format(render_manifest("1", "8")))
    assert not is_version_changed(path, "", converted_text)


@pytest.mark.parametrize(
    ("path", "old_text", "new_text"),
    [
        ("pom.xml", POM_TEMPLATE, POM_TEMPLATE.replace("<version>OWN", "<version>${revision}")),
        ("a.csproj", CSPROJ_TEMPLATE, CSPROJ_TEMPLATE.replace("OWN", "$(SharedVersion)")),
        ("a.gemspec", 's.version = "1.0"', "s.version = A::VERSION"),
        ("build.gradle", 'version = "1.0"', 'version = "$release"'),
    ],
)
def test_replacing_version_with_reference_is_not_bump(path, old_text, new_text):
    assert not is_version_changed(path, old_text, new_text)


@pytest.mark.parametrize("path", ["csproj", "a.csproj/notes.md", "my-pom.xml", "Gemfile"])
def test_is_manifest_rejects_other_paths(path):
    assert not is_manifest(path)
