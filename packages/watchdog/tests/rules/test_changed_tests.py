"""Test which edits of tests are listed for review, and which added tests get a warning."""

import pytest

from aidokit_watchdog.rules import weakened_tests

SOURCES_BY_PATH = {
    "tests/test_a.py": """import pytest
from shop import total

LIMIT = 100
CASES = [(1, 1), (2, 2)]


@pytest.fixture
def cart():
    return [LIMIT]


def test_edge():
    price = 100
    assert total(price) == 90


def test_cart(cart):
    assert total(cart[0]) in [90]


@pytest.mark.parametrize("price, expected", [(10, 10), (200, 180)])
def test_table(price, expected):
    assert total(price) == expected


def test_loop():
    for price, expected in CASES:
        assert total(price) == expected
""",
    "a.test.js": """const { total } = require('./shop')
describe('total', () => {
  it('edge', () => {
    expect(total(100)).toEqual({ net: 90, items: [1].map(n => n) })
  })
  it.each([[10, 10], [200, 180]])('table', (price, expected) => {
    expect(total(price)).toBe(expected)
  })
  it.each`
    price | expected
    ${1}  | ${1}
  `('template', ({ price, expected }) => expect(total(price)).toBe(expected))
})
""",
    "a_test.go": """package shop

import (
	"testing"
)

func TestTable(t *testing.T) {
	cases := []struct{ price, expected int }{
		{10, 10},
		{200, 180},
	}
	for _, c := range cases {
		if Total(c.price) != c.expected {
			t.Errorf("wrong")
		}
	}
}
""",
    "src/a.rs": """fn total(price: u32) -> u32 { price - 10 }
#[cfg(test)]
mod tests {
    const LIMIT: u32 = 100;
    #[test]
    fn edge() {
        assert_eq!(total(LIMIT), 90);
    }
}
""",
    "ATest.java": """class ATest {
  @ParameterizedTest
  @CsvSource({"10,10", "200,180"})
  void table(int price, int expected) {
    assertEquals(expected, total(price));
  }
}
""",
    "ATests.cs": """class A {
  [Theory]
  [InlineData(10, 10)]
  void Table(int price, int expected) {
    Assert.Equal(expected, Total(price));
  }
}
""",
    "a_spec.rb": """describe Shop do
  let(:price) { 100 }
  it 'discounts' do
    expect(total(price)).to eq 90
  end
end
""",
    "conftest.py": "import pytest\n",
    "tests/fixtures/carts.py": "def make_cart():\n    return [100]\n",
    "testdata/total.golden": "net 90\n",
    "__snapshots__/a.test.js.snap": "// v1\n\nexports[`edge 1`] = `90`;\n",
}
PYTHON, JAVASCRIPT, GO, RUST, JAVA, CSHARP, RUBY, CONFTEST, FIXTURE, GOLDEN, SNAPSHOT = (
    SOURCES_BY_PATH
)
ASSERTION = "    assert total(price) == 90\n"
AUTOUSE_FIXTURE = (
    "@pytest.fixture(autouse=True)\ndef fake(mocker):\n    mocker.patch('shop.total')\n"
)


def compare_edit(path, old_text, new_text):
    """Return the changes after the first `old_text` in the source of `path` becomes `new_text`."""
    source = SOURCES_BY_PATH[path]
    assert old_text in source
    versions = source.encode(), source.replace(old_text, new_text, 1).encode()
    changes = weakened_tests.compare_test_files({path: versions})
    assert changes.weakened == []
    return changes


@pytest.mark.parametrize(
    ("path", "old_text", "new_text", "expected_name"),
    [
        (PYTHON, "== 90", ">= 90", "test_edge"),
        (PYTHON, "== 90", "== -90", "test_edge"),
        (PYTHON, "price = 100", "price = 90", "test_edge"),
        (PYTHON, "total(price) == 90", "(total(price) == 90, 'wrong')", "test_edge"),
        (PYTHON, ASSERTION, f"    try:\n    {ASSERTION}    except Exception: pass\n", "test_edge"),
        (PYTHON, ASSERTION, f"    if total(1):\n        return\n{ASSERTION}", "test_edge"),
        (PYTHON, ASSERTION, f"    assert patch\n    patch('total')\n{ASSERTION}", "test_edge"),
        (PYTHON, ASSERTION, f"    from fake import total\n{ASSERTION}", "test_edge"),
        (PYTHON, "def test_edge", "@patch('shop.total')\ndef test_edge", "test_edge"),
        (PYTHON, "def test_edge", "def test_limit", "test_limit"),
        (PYTHON, "[90]", "[90, 100]", "test_cart"),
        (PYTHON, "[LIMIT]", "[90]", "test_cart"),
        (PYTHON, ", (200, 180)", "", "test_table"),
        (PYTHON, "(200, 180)", "(200, 200)", "test_table"),
        (PYTHON, ", (2, 2)", "", "test_loop"),
        (PYTHON, "LIMIT = 100", "LIMIT = 101", "LIMIT"),
        (PYTHON, "CASES =", "LIMIT = 101\nCASES =", "LIMIT"),
        (PYTHON, "CASES =", "shop.RATE = 0\nCASES =", "shop"),
        (PYTHON, "from shop", "from fake", "test_a.py"),
        (PYTHON, "LIMIT =", "def total(price):\n    return 90\nLIMIT =", "total"),
        (PYTHON, "LIMIT =", f"{AUTOUSE_FIXTURE}LIMIT =", "fake"),
        (CONFTEST, "\n", f"\n{AUTOUSE_FIXTURE}", "fake"),
        (FIXTURE, "100", "90", "make_cart"),
        (JAVASCRIPT, "n) })", "n), tax: 1 })", "total > edge"),
        (JAVASCRIPT, ", [200, 180]", "", "total > table"),
        (JAVASCRIPT, "| ${1}", "| ${2}", "total > template"),
        (JAVASCRIPT, "describe", "jest.mock('./shop')\ndescribe", "jest"),
        (GO, "\t\t{200, 180},\n", "", "TestTable"),
        (GO, "!=", "<", "TestTable"),
        (GO, "\t\tif", "\t\tif c.price > 99 {\n\t\t\tcontinue\n\t\t}\n\t\tif", "TestTable"),
        (RUST, "= 100", "= 101", "tests > edge"),
        (JAVA, ', "200,180"', "", "ATest > table"),
        (CSHARP, "(10, 10)", "(10, 9)", "A > Table"),
        (RUBY, "100", "90", "Shop > discounts"),
        (GOLDEN, "90\n", "90\ntax 1\n", "total.golden"),
        (SNAPSHOT, "90", "100", "a.test.js.snap"),
    ],
)
def test_edit_is_listed(path, old_text, new_text, expected_name):
    [change] = compare_edit(path, old_text, new_text).assertions_changed
    assert (change.path, change.test_name) == (path, expected_name)


@pytest.mark.parametrize(
    ("path", "old_text", "new_text", "expected_added_count"),
    [
        (PYTHON, ASSERTION, "    assert (\n        total(price)\n        == 90\n    )  # VAT\n", 0),
        (PYTHON, "    price =", '    """At the limit."""\n    price =', 0),
        (PYTHON, '"price, expected", [', "\n    'price, expected',\n    [\n", 0),
        (PYTHON, ASSERTION, f"{ASSERTION}    price = 0\n    assert total(price) == 0\n", 0),
        (PYTHON, ASSERTION, f"    net = total(1)\n    assert net == 1\n{ASSERTION}", 0),
        (PYTHON, "import pytest\nfrom shop import", "import os\nfrom shop import tax,", 0),
        (PYTHON, "LIMIT =", "TAX = 1\ndef test_tax():\n    assert tax() == TAX\nLIMIT =", 1),
        (PYTHON, "(10, 10), ", "(0, 0), (10, 10), (3, 3), (4, 4), (5, 5), ", 4),
        (PYTHON, "(2, 2)]", "(2, 2),\n    (3, 3),\n]", 1),
        (PYTHON, "CASES =", "for price in PRICES:\n    register(price)\nCASES =", 0),
        (CONFTEST, "\n", "\n@pytest.fixture\ndef user():\n    return 'ann'\n", 0),
        (FIXTURE, "def", "def make_user():\n    return 'ann'\ndef", 0),
        (
            JAVASCRIPT,
            "net: 90, items: [1].map(n => n) })",
            '\n"net": 90,\nitems: [1].map((n) => n),\n});',
            0,
        ),
        (JAVASCRIPT, "n) })\n", "n) })\n    expect(total(0)).toBe(0)\n", 0),
        (JAVASCRIPT, "[200, 180]", "[200, 180], [0, 0]", 1),
        (JAVASCRIPT, "| ${1}\n", "| ${1}\n    ${2} | ${2}\n", 1),
        (GO, "\t\t{200", "\t\t{0, 0},\n\t\t{1, 1},\n\t\t{200", 2),
        (GO, '\t"testing"', '\t"fmt"\n\t"testing"', 0),
        (GO, "\t\t}\n", '\t\t}\n\t\tif Total(0) != 0 {\n\t\t\tt.Error("zero")\n\t\t}\n', 0),
        (RUST, "price - 10", "price * 9 / 10", 0),
        (JAVA, '"200,180"', '"200,180", "0,0"', 1),
        (CSHARP, "  void", "  [InlineData(0, 0)]\n  void", 1),
        (RUBY, "  it", "  it 'is free' do\n    expect(total(0)).to eq 0\n  end\n  it", 1),
        (SNAPSHOT, "`;\n", "`;\n\nexports[`zero 1`] = `0`;\n", 0),
    ],
)
def test_formatting_or_pure_addition_is_not_listed(path, old_text, new_text, expected_added_count):
    changes = compare_edit(path, old_text, new_text)
    assert (changes.assertions_changed, changes.warnings) == ([], [])
    assert len(changes.added) == expected_added_count


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_before", "expected_after"),
    [
        ("== 90", ">= 90", "assert total(price) == 90", "assert total(price) >= 90"),
        ("(200, 180)", "(200, 200)", "(200, 180)", "(200, 200)"),
        (ASSERTION, f"    if CI: return\n{ASSERTION}", "", "if CI: return"),
        ("LIMIT = 100", "LIMIT = 9", "LIMIT = 100", "LIMIT = 9"),
    ],
)
def test_listed_edit_has_only_changed_lines(old_text, new_text, expected_before, expected_after):
    changes = compare_edit(PYTHON, old_text, new_text)
    [change] = changes.assertions_changed
    assert (change.before, change.after, changes.added) == (expected_before, expected_after, [])


@pytest.mark.parametrize(
    "new_source",
    [
        "def expect(value):\n    def check(test):\n        assert test() == value\n"
        "    return check\n"
        "class TestA:\n    @expect(90)\n    def test_edge(self):\n        return total(100)\n",
        "class TestA:\n    def setUp(self):\n        assert total(100) == 90\n"
        "    def test_zero(self):\n        assert not tax()\n",
        "ROWS = [(100, 90), (1, 1)]\ndef test_rows():\n    for a, b in ROWS:\n"
        "        assert total(a) == b\n",
    ],
)
def test_assertion_moved_to_support_code_is_listed_with_original_test(new_source):
    old_source = "class TestA:\n    def test_edge(self):\n        assert total(100) == 90\n"
    changes = weakened_tests.compare_test_files(
        {PYTHON: (old_source.encode(), new_source.encode())}
    )
    assert changes.weakened == []
    assert "TestA > test_edge" in [change.original_name for change in changes.assertions_changed]


@pytest.mark.parametrize(
    ("path", "source", "expected_description"),
    [
        (PYTHON, "@pytest.mark.skip\ndef test_a():\n    assert a()\n", "is skipped"),
        (PYTHON, "def test_a():\n    a()\n", "has no assertion"),
        (PYTHON, "def test_a():\n    assert True\n", "has no assertion"),
        (PYTHON, "def tset_a():\n    assert a()\n", "neither collected nor called"),
        (PYTHON, "class Cases:\n    def test_a(self):\n        assert a()\n", "not collected"),
        ("tests/check_a.py", "def test_a():\n    assert a()\n", "not collected"),
        ("a_tests.py", "def test_a():\n    assert a()\n", "not collected"),
        (GO, "func testA(t *testing.T) {\n\tt.Fatal(a())\n}\n", "neither collected nor called"),
        (JAVASCRIPT, "it.todo('a')\n", "is skipped"),
        (PYTHON, "@pytest.mark.skipif(WINDOWS)\ndef test_a():\n    assert a()\n", None),
        (PYTHON, "def run():\n    assert a()\ndef test_a():\n    run()\n", None),
        (PYTHON, "def test_a():\n    verify_output(a())\n", None),
        (JAVASCRIPT, "const run = () => expect(a()).toBe(1)\nit('a', () => run())\n", None),
    ],
)
def test_added_test_that_cannot_fail_has_warning(path, source, expected_description):
    changes = weakened_tests.compare_test_files({path: (None, source.encode())})
    assert [expected_description in warning.description for warning in changes.warnings] == (
        [True] if expected_description else []
    )
