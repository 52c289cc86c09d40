"""Detect changes to the package version in a manifest."""

from __future__ import annotations

_TOML_VERSION_TABLES = ("project", "tool.poetry", "package", "workspace.package", "metadata")
# The manifests of each format, by file name or suffix glob.
_MANIFESTS_BY_FORMAT = {
    "json": "package.json deno.json jsr.json lerna.json version.json",
    "table": "pyproject.toml Cargo.toml setup.cfg",
    "code": "setup.py __about__.py __version__.py _version.py version.py version.go",
    "plain": "VERSION",
    "maven": "pom.xml",
    "gradle": "build.gradle build.gradle.kts",
    "properties": "gradle.properties",
    "ruby": "version.rb *.gemspec",
    "msbuild": "Directory.Build.props Version.props Versions.props *.csproj *.fsproj *.vbproj",
    "assembly": "AssemblyInfo.cs",
    "nuspec": "*.nuspec",
}
_FORMAT_BY_MANIFEST = {
    name: manifest_format
    for manifest_format, names in _MANIFESTS_BY_FORMAT.items()
    for name in names.split()
}
# Element paths of the package's version, which exclude parent and dependency versions.
_XML_VERSION_PATHS = {
    "maven": "project/version",
    "nuspec": "package/metadata/version",
    "msbuild": "Project/PropertyGroup/"
    "(?:(?:Package|Assembly|File|Major|Minor|Patch)?Version|VersionPrefix|VersionSuffix)",
}
# Each pattern captures the name and the value of a version field.
_VERSION_LINE_PATTERNS = {
    "properties": r"(?im)^[ \t]*((?:project|app|lib|library|mod)?[._]?version(?:_?name)?)"
    r"[ \t]*[=:][ \t]*(\S+)",
    "ruby": r"(?m)^[ \t]*(?:\w+\.(?=version))?(version|VERSION|STRING|MAJOR|MINOR|PATCH|TINY|PRE)"
    r"[ \t]*=[ \t]*(?:Gem::Version\.new\()?[\"']?(\d[\w.-]*|nil|(?<=[\"'])[\w.-]+)",
    "assembly": r'(?m)^[ \t]*\[assembly: *(Assembly(?:File|Informational)?Version)\("([^"\n]*)',
}
# In any other block, such as `jacoco` or `plugins`, a version is that of a tool.
_GRADLE_PROJECT_BLOCKS = ("", "allprojects", "subprojects", "defaultConfig")


def is_manifest(path: str) -> bool:
    """Return whether `path`, a path or a file name, is a manifest that may declare a version."""
    return _detect_manifest_format(path) is not None


def _detect_manifest_format(path: str) -> str | None:
    file_name = path.rpartition("/")[2]
    stem, _, suffix = file_name.rpartition(".")
    return _FORMAT_BY_MANIFEST.get(file_name) or (
        _FORMAT_BY_MANIFEST.get(f"*.{suffix}") if stem else None
    )


def is_version_changed(path: str, old_text: str, new_text: str) -> bool:
    """Return whether the version in the manifest `path` differs between `old_text` and `new_text`.

    Adding a first version, or moving the version to another file, is not a change.
    """
    manifest_format = _detect_manifest_format(path)
    if manifest_format is None:
        return False
    old_fields, new_fields = (
        _parse_version_fields(manifest_format, old_text),
        _parse_version_fields(manifest_format, new_text),
    )
    return any(
        old_fields[key] and new_fields[key] and old_fields[key] != new_fields[key]
        for key in old_fields.keys() & new_fields.keys()
    )


def _parse_version_fields(manifest_format: str, text: str) -> dict[str, object]:
    """Return the version values in `text` by field name, since a manifest can have several."""
    import re

    text = text.removeprefix("\ufeff")
    if manifest_format in _XML_VERSION_PATHS:
        return _parse_xml_versions(text, _XML_VERSION_PATHS[manifest_format])
    if manifest_format in _VERSION_LINE_PATTERNS:
        return dict(re.findall(_VERSION_LINE_PATTERNS[manifest_format], text))
    if manifest_format == "gradle":
        return _parse_gradle_versions(text)
    return {"version": _parse_version(manifest_format, text)}


def _parse_xml_versions(text: str, path_pattern: str) -> dict[str, object]:
    """Return the values of the elements in `text` whose path matches `path_pattern`.

    Tags are scanned individually, because a partial edit can leave invalid XML.
    """
    import re

    values: dict[str, str] = {}
    path: list[str] = []
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)", "", text)
    tag_pattern = r"""<(/?)([\w.:-]+)(?![\w.:-])((?:[^<>"']|"[^<"]*"|'[^<']*')*)>([^<]*)"""
    for closing_slash, tag, attributes, content in re.findall(tag_pattern, text):
        if closing_slash:
            del path[-1:]
        elif not attributes.endswith("/"):
            path.append(tag)
            if len(path) <= 3:
                values.setdefault("/".join(path), content.strip())

    def expand_properties(value: str) -> str | None:
        """Expand `${revision}` or `$(Major)` in `value`. Return None if one is undefined here."""
        value = re.sub(r"\$[{(]([\w.-]+)[})]", lambda m: properties.get(m[1], "$")[:100], value)
        return None if "$" in value else value

    property_prefixes = ("project/properties/", "Project/PropertyGroup/")
    properties = {
        k.rpartition("/")[2]: v for k, v in values.items() if k.startswith(property_prefixes)
    }
    return {
        key: expand_properties(value)
        for key, value in values.items()
        if re.fullmatch(path_pattern, key)
    }


def _parse_gradle_versions(text: str) -> dict[str, object]:
    """Return the version fields that the Gradle script `text` sets in `_GRADLE_PROJECT_BLOCKS`."""
    import re

    token_pattern = (
        r"(?m)^[ \t]*(?:project\.)?(version|versionName)[ \t]*(?:=[ \t]*)?[\"']([^\"'$\n]+)[\"']"
        r"|//.*|/\*[\s\S]*?(?:\*/|\Z)|\"[^\"\n]*\"|'[^'\n]*'|(?:\b(\w+)[ \t]*)?(\{)|(\})"
    )
    versions: dict[str, object] = {}
    blocks = [""]
    for field, value, block, opening_brace, closing_brace in re.findall(token_pattern, text):
        if opening_brace:
            blocks.append(block or "unnamed")
        elif closing_brace and len(blocks) > 1:
            blocks.pop()
        elif field and blocks[-1] in _GRADLE_PROJECT_BLOCKS:
            versions[field] = value
    return versions


def _parse_version(manifest_format: str, text: str) -> object:
    """Return the single version in `text`, for the plain, table, code and JSON formats."""
    import re

    if manifest_format == "plain":
        return text.strip()
    if manifest_format == "table":
        return _parse_toml_version(text)
    if manifest_format == "code":
        assignment_pattern = (
            r"(?im)(?:^|[(,]|const |var )[ \t]*_{0,2}version_{0,2}(?:: *str| string)? *= *"
        )
        match = re.search(assignment_pattern + r"[\"']([^\"'\n]+)", text)
        return match and match[1]
    from aidokit_watchdog.errors import AidokitError
    from aidokit_watchdog.system import jsonc

    try:
        return jsonc.parse_object(text).value.get("version")
    except AidokitError:
        # A partial edit can leave invalid JSON. By convention the top-level version is first.
        match = re.search(r'"version"\s*:\s*"([^"\n]*)"', text)
        return match and match[1]


def _parse_toml_version(text: str) -> str | None:
    """Return the package version in the TOML or INI `text`, or None.

    The text is parsed line by line, because Python 3.9 has no `tomllib`.
    """
    import re

    table, is_in_string = "", False
    for line in text.splitlines():
        header = re.match(r"\s*\[+([^\]=,]+)\]+\s*(#.*)?$", line)
        key, equals, value = line.partition("=")
        if not is_in_string and header:
            table = header[1] + "."
        elif not is_in_string and equals:
            table_name, _, field_name = re.sub(r"[\s\"']", "", table + key).rpartition(".")
            if field_name == "version" and table_name in _TOML_VERSION_TABLES and "{" not in value:
                return value.partition("#")[0].strip().strip("\"'")
        is_in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
    return None
