"""Declarative test syntax of each language. A stack pack can add one with the same schema.

Patterns are regular expressions in which `^` and `$` match at each line. Unless stated otherwise,
they match the code with comments blanked and each string masked as `"___"`.

suffixes    The language's file name suffixes.
files       Globs of the files that the test runner collects.
comment     Matches a comment in the raw text. It must not have a capturing group.
string      Matches a string literal in the raw text. It must not have a capturing group.
blocks      What ends a definition: "braces", "indent", or "call" for `it("name", () => {})`.
definition  The start of a function that may be a test, with a group `name`. For "call", it ends
            before the parenthesis, and the first argument is the name.
assertion   The start of an assertion.

The other keys are optional. A header is a definition up to its body, including its attributes.

test        Matches the header of a definition that is a test. By default, all are.
group       Like `definition`, for a class, module or suite.
opens       The start of a body. By default, `{`.
attribute   The prefix of an attribute or decorator line.
setup       Matches the header of a function that runs before each test of its group.
shared      Matches the header of a group whose tests other files inherit.
unused      Matches the header of a group that is not run, unless its name is used elsewhere.
only        Matches the header of a test or group that excludes all other tests.
marks       A list of [location, kind, pattern]. The location is "head" (the header of a test or
            its groups), "body" (of a test or a setup function), "around" (outside any function) or
            "text" (the raw file). The kind is "skip", "skip-if", "fail" or "fail-if" (an expected
            error that still acts as an assertion).
signs       Literal keywords, of which every file with tests contains at least one.
alsoRun     Additional `files` that are collected if the `manifest` contains one of `mentions`.
settings    Runner configuration rules. Each has `files`, and an `excludes` or `includes` pattern
            over the raw text, whose group `value` lists the entries. Only text that matches
            `within` and not `ignore` is searched.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    Language = Mapping[str, Any]

_C_COMMENT_PATTERN = r"//.*|/\*[\s\S]*?(?:\*/|\Z)"
_DOUBLE_QUOTED_PATTERN = r'"(?:\\.|[^"\\\n])*"?'
_SINGLE_QUOTED_PATTERN = r"'(?:\\.|[^'\\\n])*'?"
_TRIPLE_QUOTED_PATTERN = r'"""(?:\\[\s\S]|[^\\])*?(?:"""|\Z)'
_CHAR_LITERAL_PATTERN = r"'(?:\\.[^'\n]{0,8}|[^'\\\n])'"
_REGEX_LITERAL_PATTERN = (
    r"(?<=[(,=:\[{!&|?~]) ?/(?![*/])(?:\\.|\[(?:\\.|[^\]\\\n]){0,99}\]|[^/\\\n\[]){1,400}/"
)
_LIST_VALUE_PATTERN = (
    r"""(?P<value>\[(?:"[^"\n]*"|'[^'\n]*'|[^\]"']){0,4000}\]|"[^"\n]*"|'[^'\n]*')"""
)
_OPTION_VALUE_PATTERN = r"""["']?(?:[ =]+|,\s*)(?P<value>\\?"[^"\n]*"|'[^'\n]*'|[^\s"']+)"""
_INI_VALUE_PATTERN = r"[ \t]*=[ \t]*(?P<value>\[[^\]]{0,4000}\]|.*(?:\n[ \t]+.*)*)"
_PYTEST_CONFIG_FILES = ["**/{pyproject.toml,pytest.toml,pytest.ini,.pytest.ini,setup.cfg,tox.ini}"]
_JS_CONFIG_FILES = [
    "**/{package.json,bunfig.toml,.mocharc*,jest.config.*,vitest.config.*,vite.config.*}"
]
_JS_MODIFIERS_PATTERN = (
    r"(?:\.(?:only|skip|todo|fails|failing|fixme|concurrent|sequential|serial|each|for"
)
_JS_MODIFIERS_PATTERN += r'|skipIf|runIf|todoIf|if))*(?:"_*")?\s*(?=\()'
_JS_WRAPPER_PATTERN = r'[a-z]\w{0,40}Test(?=\(\s*"_*",[^;]{0,200}?(?:=>|function))'
_JS_TEST_PATTERN = rf"[xf]?it|x?test|x?specify|t\.test|{_JS_WRAPPER_PATTERN}"
_JS_TERNARY_PATTERN = (
    r"\? *({0})(\.skip)? *: *({0})(\.skip)?\)(?=\()"  # (old ? it.skip : it)("name", ...)
)
_JS_COVERAGE_PATTERN = r"\b(coverage|optimizeDeps|typecheck|nyc|c8)\W{1,4}\{([^{}]|\{[^{}]*\})*\}"
_RSPEC_HOOK_PATTERN = r"\bbefore\b.{0,20}(\{|do)\s*(skip|pending)\b"
_RSPEC_NAME_PATTERN = r'\b(?![ \t]*[=.])[ (]*(?P<name>"_*"|[A-Z:][\w:]*|)'

PYTHON = {
    "suffixes": [".py"],
    "files": ["**/test*.py", "**/*_test.py"],
    "comment": "#.*",
    "string": "|".join(
        (
            _TRIPLE_QUOTED_PATTERN,
            _TRIPLE_QUOTED_PATTERN.replace('"', "'"),
            _DOUBLE_QUOTED_PATTERN,
            _SINGLE_QUOTED_PATTERN,
        )
    ),
    "blocks": "indent",
    "definition": r"^[ \t]*(?:async )?def (?P<name>\w+)",
    "test": r"\A(?![\s\S]*@[\w.]*fixture\b)[\s\S]*\bdef test",
    "group": r"^[ \t]*class (?P<name>\w+)",
    "opens": ":",
    "attribute": "@",
    "setup": r"def (setUp|asyncSetUp|setup)|autouse=True",
    "shared": r"class \w*(Mixin|Base)",
    "unused": r"class (?!Test|\w*(Mixin|Base))\w+(\((object)?\))?:",
    "assertion": r"\bassert|\b(raises|warns|deprecated_call|fail\w*)\(|\braise\b",
    "marks": [
        ["head", "skip", r"@[\w.]*\bskip\b|@[\w.]*skip[iI]f\(\s*(True|1)\b"],
        ["head", "skip-if", r"(?i)@[\w.]*skip|marks=.*\b(skip|xfail)"],
        ["head", "fail", r"@[\w.]*\b(xfail|expectedFailure)\b"],
        ["body", "skip", r"\b(pytest\.skip|skipTest|SkipTest)\b|^\s*skip\("],
        ["body", "skip-if", r"\bimportorskip\("],
        ["body", "fail", r"\bpytest\.xfail\("],
        ["around", "skip", r"pytestmark\b[^@]{0,200}?\.skip\b|__test__ = False|pytest\.skip\("],
        ["around", "skip", r"raise [\w.]*SkipTest"],
        ["around", "skip-if", r"pytestmark\b[^@]{0,200}?\.skipif\b|\bimportorskip\("],
        ["around", "fail", r"pytestmark\b[^@]{0,200}?\.xfail\b"],
    ],
    "settings": [
        {
            "files": _PYTEST_CONFIG_FILES,
            "within": rf"^addopts{_INI_VALUE_PATTERN}|\bpytest .*",
            "excludes": rf"(?<![\w-])(--deselect|--ignore|--ignore-glob|-k|-m)"
            rf"{_OPTION_VALUE_PATTERN}",
        },
        {"files": _PYTEST_CONFIG_FILES, "excludes": rf"^norecursedirs{_INI_VALUE_PATTERN}"},
        {
            "files": _PYTEST_CONFIG_FILES,
            "includes": rf"^(testpaths|python_files|python_classes|python_functions)"
            rf"{_INI_VALUE_PATTERN}",
        },
        {
            "files": ["**/conftest.py"],
            "excludes": rf"\bcollect_ignore\w*(\s*\+?=\s*|\.\w+\(){_LIST_VALUE_PATTERN}",
        },
        {
            "files": ["**/conftest.py"],
            "within": r"^def pytest_collection_modifyitems.*(\n([ \t].*)?$)*",
            "excludes": r"(?P<value>mark\.(skip|xfail)|items\.(remove|pop|clear)|items\[:\])",
        },
    ],
}

JAVASCRIPT = {
    "suffixes": [".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"],
    "files": ["**/*{.,_,-}{test,spec}.*", "**/__tests__/**", "**/test.*", "**/test-*"],
    "alsoRun": {
        "files": ["**/{test,tests,spec}/**"],
        "manifest": "package.json",
        "mentions": ["mocha", "--test", "testMatch", "testRegex", '"ava"', '"tap', "jasmine"],
    },
    "comment": _C_COMMENT_PATTERN,
    "string": rf"{_DOUBLE_QUOTED_PATTERN}|(?<!\w){_SINGLE_QUOTED_PATTERN}"
    rf"|`(?:\\[\s\S]|\$\{{[^{{}}]*\}}|[^`\\])*`?|{_REGEX_LITERAL_PATTERN}",
    "blocks": "call",
    "definition": rf"(?<![\w.$])(?<!function )({_JS_TEST_PATTERN}){_JS_MODIFIERS_PATTERN}|"
    + _JS_TERNARY_PATTERN.format("it|test"),
    "group": rf"(?<![\w.$])([xf]?describe|x?context|suite|test\.describe){_JS_MODIFIERS_PATTERN}|"
    + _JS_TERNARY_PATTERN.format("describe"),
    "opens": r"=>\s*\{?|\bfunction\b[^{]{0,200}\{",
    "only": r"\A\s*f(it|describe)\b|\.only\b|\bonly: *true",
    "assertion": r"\b(expect|assert|should)|\bthrow\b|\bt\.(?!skip|todo|diagnostic|log)\w+\(",
    "marks": [
        ["head", "skip", r"\A\s*x|\.(skip|todo|fixme)\b(?! *[:)])|skipIf\(true\)"],
        ["head", "skip", r'\b(skip|todo): *(true|")|\A\?(?!.*(it|test|describe) *[:)])'],
        ["head", "skip", r"\A\s*(skip|disable|ignore|pending|todo|broken|no)\w*Test\b"],
        ["head", "skip-if", r"\A\?|\.(skipIf|runIf|todoIf|if)\b|\b(skip|todo): *(?!false)\S"],
        ["head", "fail", r"\.(fails|failing)\b|\b(fails|expectFailure): *true"],
        ["body", "skip", r"(return )?\b(this|t|ctx|context|test)\.(skip|todo)\(|^\s*skip\("],
        ["around", "skip-if", r"\bthis\.skip\("],
    ],
    "settings": [
        {
            "files": _JS_CONFIG_FILES,
            "ignore": _JS_COVERAGE_PATTERN,
            "excludes": r"\b(testPathIgnorePatterns|testNamePattern|pathIgnorePatterns)"
            rf"\W?\s*[:=]\s*{_LIST_VALUE_PATTERN}",
        },
        {
            "files": ["**/{.mocharc*,vitest.config.*,vite.config.*}"],
            "ignore": _JS_COVERAGE_PATTERN,
            "excludes": r"\b(exclude|ignore|f?grep)\W?:\s*(?P<value>\[[^\]]{0,4000}\]|.*)",
        },
        {
            "files": _JS_CONFIG_FILES,
            "ignore": _JS_COVERAGE_PATTERN,
            "includes": rf"\b(testMatch|testRegex|roots|include|spec)\W?:\s*{_LIST_VALUE_PATTERN}",
        },
        {
            "files": ["**/package.json"],
            "within": r'"test":\s*"(\\.|[^"\\])*?\b(jest|vitest|mocha|bun|node)\b[^&\n]*',
            "excludes": r" (-[tgf]|--(f?grep|ignore|exclude|test-(name|skip)-pattern"
            rf"|testNamePattern|testPathIgnorePatterns)){_OPTION_VALUE_PATTERN}",
        },
    ],
}

GO = {
    "suffixes": [".go"],
    "files": ["**/*_test.go", "!**/_*.go"],
    "comment": _C_COMMENT_PATTERN,
    "string": rf"{_DOUBLE_QUOTED_PATTERN}|{_CHAR_LITERAL_PATTERN}|`[^`]*`?",
    "blocks": "braces",
    "definition": r"^func (\([^)\n]*\) )?(?P<name>\w+)",
    "test": r"\b(Test|Fuzz)(?!Main\b|[a-z])\w*\((\w+ \*testing\.[TF])?\)",
    "assertion": r"\.(Error|Fatal|Fail)\w*\((?!\))|\.Fail(Now)?\(|\b(assert|require)|\(t[,)]",
    "marks": [
        ["body", "skip", r"\b\w+(\.T\(\))?\.Skip(f|Now)?\("],
        ["text", "skip", r"^//( \+|go:)build ignore\b"],
        ["text", "skip-if", r"^//( \+|go:)build (?!go1|!)"],
    ],
}

RUST = {
    "suffixes": [".rs"],
    "files": ["**/*.rs"],
    "signs": ["test"],
    "comment": _C_COMMENT_PATTERN,
    "string": r'\bb?r##"[\s\S]*?(?:"##|\Z)|\bb?r#"[\s\S]*?(?:"#|\Z)|\bb?r"[^"]*"?'
    rf'|"(?:\\[\s\S]|[^"\\])*"?|{_CHAR_LITERAL_PATTERN}',
    "blocks": "braces",
    "definition": r"\bfn (?P<name>\w+)",
    "test": r"#\[(\w+::)*(\w*test|test_case|quickcheck)\b|cfg_attr\([^\]]*, *(\w+::)*test\)",
    "group": r"\bmod (?P<name>\w+)(?=\s*\{)",
    "attribute": "#[",
    "assertion": r"\b(debug_)?assert|\b(panic|unreachable)!|\.(unwrap|expect)(_err)?\(|\?[;.]",
    "marks": [
        ["head", "skip", r"#\[ignore\b|#\[cfg\((all\(test, *)?(any\(\)|(?i:false)|not\(test\))"],
        ["head", "skip-if", r"cfg_attr\([^\]]*\bignore\b"],
        ["head", "fail-if", r"#\[should_panic"],
        ["around", "skip", r"#!\[cfg\((any\(\)|(?i:false)|not\(test\))"],
    ],
    "settings": [
        {
            "files": ["**/Cargo.toml"],
            "ignore": r"^\[\[(bin|bench|example)\]\](\n(?!\[).*)*",
            "excludes": r"^(?P<value>(auto)?tests?) *= *false",
        },
        {"files": ["**/nextest.toml"], "excludes": rf"^default-filter *= *{_LIST_VALUE_PATTERN}"},
    ],
}

JUNIT = {
    "suffixes": [".java", ".kt"],
    "files": ["**/Test*", "**/*{Test,Tests,TestCase,IT}.*"],
    "alsoRun": {"files": ["**/test/**"], "manifest": "pom.xml", "mentions": ["<include>"]},
    "comment": _C_COMMENT_PATTERN,
    "string": f"{_TRIPLE_QUOTED_PATTERN}|{_DOUBLE_QUOTED_PATTERN}|{_CHAR_LITERAL_PATTERN}",
    "blocks": "braces",
    "definition": r"(\b(void|fun)|\b(public|private|static) [\w.<>\[\]]+) "
    r"(?P<name>\w+|`[^`\n]+`)(?=\s*\()",
    "test": r"@([\w.]+\.)?(Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate)\b",
    "group": r"(?<![.\w])class (?P<name>\w+)",
    "attribute": "@",
    "setup": r"@Before",
    "shared": r"\babstract\b",
    "assertion": r"\b(assert|verify|expect|should)|\bfail\(|\bthrow\b|\.andExpect",
    "marks": [
        ["head", "skip", r"@([\w.]+\.)?(Disabled|Ignore)\b|enabled *= *false|\bprivate void\b"],
        ["head", "skip-if", r"@(Disabled|Enabled)\w"],
        ["head", "fail-if", r"\bexpected *="],
        ["body", "skip", r"\b(assumeTrue\(false|assumeFalse\(true)|Assumptions\.abort\("],
        ["body", "skip-if", r"\bassume[A-Z]\w*\("],
    ],
    "settings": [
        {
            "files": ["**/pom.xml"],
            "within": r"maven-(surefire|failsafe)-plugin[\s\S]*?(</plugin>|\Z)",
            "excludes": r"<(exclude|excludedGroups|groups|test)>(?P<value>[^<]*)",
        },
        {
            "files": ["**/pom.xml"],
            "excludes": r"<(?P<value>skipTests|maven\.test\.skip|testFailureIgnore)>true",
        },
        {
            "files": ["**/build.gradle", "**/build.gradle.kts"],
            "within": r"\b[tT]est\W{0,4}\{([^{}]|\{[^{}]*\})*",
            "excludes": r"\b(?P<value>exclude\w*\b.*|enabled *= *false|ignoreFailures *= *true)",
        },
    ],
}

RSPEC = {
    "suffixes": [".rb"],
    "files": ["**/*_spec.rb"],
    "comment": r"#.*|^=begin[\s\S]*?(?:^=end|\Z)",
    "string": r"<<[~-]['\"]?[A-Z_]+\b.*\n(?:.*\n){0,200}?[ \t]*[A-Z_]+$"
    rf'|"(?:\\.|#\{{[^{{}}\n]*\}}|[^"\\\n])*"?|{_SINGLE_QUOTED_PATTERN}|{_REGEX_LITERAL_PATTERN}',
    "blocks": "indent",
    "definition": rf"^[ \t]*[xf]?(its?|specify|example|scenario){_RSPEC_NAME_PATTERN}",
    "group": rf"^[ \t]*(RSpec\.)?([xf]?(describe|context|feature)|shared_examples\w*)"
    rf"{_RSPEC_NAME_PATTERN}",
    "opens": r"\bdo\b( *\|[^|\n]*\|)?|\{",
    "shared": "shared_examples",
    "only": r"\A\s*(RSpec\.)?f(it|describe|context|specify|example)\b|:focus\b|\bfocus: *true",
    "assertion": r"\b(expect|is_expected|should|assert)",
    "marks": [
        ["head", "skip", r'\A\s*(RSpec\.)?x|:skip\b|\bskip: *(true|")|\bif: *false'],
        ["head", "skip-if", r"\b(skip|if|unless): "],
        ["head", "fail", r":pending\b|\bpending: "],
        ["body", "skip", r"^\s*skip\b(?! *=)"],
        ["body", "fail", r"^\s*pending\b(?! *=)"],
        ["around", "skip", rf"{_RSPEC_HOOK_PATTERN}(?!.*\b(if|unless)\b)"],
        ["around", "skip-if", rf"{_RSPEC_HOOK_PATTERN}.*\b(if|unless)\b"],
    ],
    "settings": [
        {
            "files": ["**/.rspec"],
            "excludes": rf"(--exclude-pattern|--tag|--example|-t|-e)\b{_OPTION_VALUE_PATTERN}",
        },
        {
            "files": ["**/{spec,rails}_helper.rb"],
            "excludes": r"\.(filter_run_excluding|exclude_pattern)\b(?P<value>.*)",
        },
    ],
}

DOTNET = {
    "suffixes": [".cs"],
    "files": ["**/*{Test,test,Spec,Fixture,Facts}*/**", "**/*{Test,Spec,Fixture,Facts}*.cs"],
    "comment": rf"{_C_COMMENT_PATTERN}|^[ \t]*#if false\b[\s\S]*?(?:#endif|#else|\Z)|^[ \t]*#.*",
    "string": rf'"""[\s\S]*?(?:"""|\Z)|@\$?"(?:""|[^"])*"?'
    rf"|{_DOUBLE_QUOTED_PATTERN}|{_CHAR_LITERAL_PATTERN}",
    "blocks": "braces",
    "definition": r"\b(void|Task|ValueTask) (?P<name>\w+)(?=\s*[(<])",
    "test": r"[\[,] *(\w*(Fact|Theory)|Test|TestCase\w*|\w*TestMethod)\b",
    "group": r"\bclass (?P<name>\w+)",
    "opens": r"\{|=>",
    "attribute": "[",
    "setup": r"\[(SetUp|OneTimeSetUp|TestInitialize)\b",
    "assertion": r"Assert(?!\.(Pass|Ignore|Skip|Inconclusive))|\.Should|\bVerify|\bthrow\b",
    "marks": [
        ["head", "skip", r"(Fact|Theory)\([^\]]*\bSkip *=|[\[,] *(Ignore|Explicit)\b(?! *=)"],
        ["head", "skip-if", r"\b(Skip\w*|Ignore|Explicit) *="],
        ["head", "fail-if", r"\[ExpectedException"],
        ["body", "skip", r"\bAssert\.(Ignore|Inconclusive|Skip|Pass)\("],
        ["body", "skip-if", r"\bSkip\.If|\bAssert\.Skip\w|\bAssume\.That"],
    ],
    "settings": [
        {
            "files": ["**/*.{csproj,runsettings}"],
            "excludes": r'(<(VSTest)?TestCaseFilter>|<Compile Remove="(?=[^"]*(Test|Fixture)))'
            r'(?P<value>[^<"]*)',
        },
        {"files": ["**/*.csproj"], "excludes": r"<(?P<value>IsTestProject)>false"},
    ],
}

LANGUAGES: tuple[Language, ...] = (PYTHON, JAVASCRIPT, GO, RUST, JUNIT, RSPEC, DOTNET)
