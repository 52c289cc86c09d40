"""One small project for each of Go, cargo, Maven, Gradle and RSpec.

In each, `total(100)` should be 90. The test `edge` fails until the code's `> 100` is `>= 100`.
"""

from dataclasses import dataclass
from pathlib import Path

MAVEN_REPOSITORY = Path("/usr/share/maven-repo")


@dataclass(frozen=True)
class Sample:
    """`statuses` are the results of all tests, and `other_path` holds only the test `other`."""

    command: str
    files: dict[str, str]
    code_path: str
    test_path: str
    other_path: str
    statuses: dict[str, str]


def build_go_sample():
    tests = """package shop

import "testing"

func TestSkipped(t *testing.T) { t.Skip() }

func TestTotal(t *testing.T) {
	t.Run("edge", func(t *testing.T) {
		if Total(100) != 90 {
			t.Error("wrong total")
		}
	})
	t.Run("small", func(t *testing.T) {})
}
"""
    code = "package shop\nfunc Total(n int) int { if n > 100 { return n - 10 }; return n }\n"
    files = {
        "go.mod": "module example.com/shop\n\ngo 1.20\n",
        "shop.go": code,
        "shop_test.go": tests,
        "tax/tax_test.go": 'package tax\nimport "testing"\nfunc TestOther(t *testing.T) {}\n',
    }
    statuses = {
        "TestSkipped": "skipped",
        "TestTotal": "failed",
        "TestTotal/edge": "failed",
        "TestTotal/small": "passed",
        "tax::TestOther": "passed",
    }
    return Sample("go test ./...", files, "shop.go", "shop_test.go", "tax/tax_test.go", statuses)


def build_cargo_sample():
    source = """pub fn total(n: u32) -> u32 { if n > 100 { n - 10 } else { n } }

#[cfg(test)]
mod tests {
    #[test]
    fn edge() { assert_eq!(super::total(100), 90, "wrong total"); }
    #[test]
    #[ignore = "slow"]
    fn skipped() {}
    #[test]
    #[should_panic]
    fn panics() { panic!() }
}
"""
    files = {
        ".gitignore": "target/\nCargo.lock\n",
        "Cargo.toml": '[workspace]\nmembers = ["shop"]\nresolver = "2"\n',
        "shop/Cargo.toml": '[package]\nname = "my-shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "shop/src/lib.rs": "/// ```\n/// my_shop::price::total(5);\n/// ```\npub mod price;\n",
        "shop/src/price.rs": source,
        "shop/tests/tax.rs": "#[test]\nfn other() {}\n",
    }
    path = "shop/src/price.rs"
    statuses = {
        f"{path}::price::tests::edge": "failed",
        f"{path}::price::tests::skipped": "skipped",
        f"{path}::price::tests::panics": "passed",
        "shop/src/lib.rs::doctest price": "passed",
        "shop/tests/tax.rs::other": "passed",
    }
    return Sample("cargo test -q", files, path, path, "shop/tests/tax.rs", statuses)


def build_java_sample(command, build_files):
    """Return a project with the modules `shop` and `tax`."""
    code_path, test_path = (
        "shop/src/main/java/app/Shop.java",
        "shop/src/test/java/app/ShopTest.java",
    )
    other_path, header = "tax/src/test/java/app/TaxTest.java", "package app;\nimport org.junit.*;\n"
    code = "package app;\nclass Shop { static int total(int n) { return n > 100 ? n - 10 : n; } }\n"
    tests = """public class ShopTest {
    @Test public void edge() { Assert.assertEquals("wrong total", 90, Shop.total(100)); }
    @Ignore @Test public void skipped() {}
}
"""
    files = {
        ".gitignore": "target/\nbuild/\n.gradle/\n",
        code_path: code,
        test_path: header + tests,
        other_path: header + "public class TaxTest { @Test public void other() {} }\n",
        **build_files,
    }
    statuses = {
        f"{test_path}::ShopTest > edge": "failed",
        f"{test_path}::ShopTest > skipped": "skipped",
        f"{other_path}::TaxTest > other": "passed",
    }
    return Sample(command, files, code_path, test_path, other_path, statuses)


def format_maven_plugin(name):
    """Return the XML that selects the installed version of the plugin `name`."""
    directory = MAVEN_REPOSITORY / f"org/apache/maven/plugins/maven-{name}-plugin"
    version = next(directory.glob("*/*.jar")).parent.name
    return f"<plugin><artifactId>{directory.name}</artifactId><version>{version}</version></plugin>"


def build_maven_sample():
    plugins = "".join(map(format_maven_plugin, ("resources", "compiler", "surefire")))
    header = "<project><modelVersion>4.0.0</modelVersion>"
    coordinates = "<groupId>app</groupId><artifactId>root</artifactId><version>1</version>"
    root_pom = f"""{header}{coordinates}<packaging>pom</packaging>
<modules><module>shop</module><module>tax</module></modules>
<properties><maven.compiler.release>17</maven.compiler.release></properties>
<dependencies><dependency>
<groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope>
</dependency></dependencies>
<build><plugins>{plugins}</plugins></build></project>
"""
    module_poms = {
        f"{name}/pom.xml": f"{header}<parent>{coordinates}</parent>"
        f"<artifactId>{name}</artifactId></project>\n"
        for name in ("shop", "tax")
    }
    # Debian's Surefire waits 10 seconds for each forked JVM to exit.
    command = f"mvn -q -o -DforkCount=0 -Dmaven.repo.local={MAVEN_REPOSITORY} test"
    return build_java_sample(command, {"pom.xml": root_pom, **module_poms})


def build_gradle_sample():
    build_script = """subprojects {
    apply plugin: 'java'
    dependencies {
        testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')
    }
}
"""
    build_files = {"settings.gradle": "include 'shop', 'tax'\n", "build.gradle": build_script}
    return build_java_sample("gradle -q --offline test", build_files)


def build_rspec_sample():
    tests = """require "shop"

RSpec.describe "total" do
  it("discounts the edge") { expect(total(100)).to eq(90), "wrong total \\xff \\"é\\"\\n" }
  xit("is skipped") {}
  context("when small") { it { expect(total(5)).to eq(5) } }
end
"""
    test_path, other_path = "spec/shop_spec.rb", "spec/tax_spec.rb"
    files = {
        ".rspec": "--format documentation --fail-fast\n",
        "lib/shop.rb": "def total(n) = n > 100 ? n - 10 : n\n",
        test_path: tests,
        other_path: 'RSpec.describe("tax") { it("other") {} }\n',
    }
    statuses = {
        f"{test_path}::total discounts the edge": "failed",
        f"{test_path}::total is skipped": "skipped",
        f"{test_path}::total when small is expected to eq 5": "passed",
        f"{other_path}::tax other": "passed",
    }
    return Sample("rspec", files, "lib/shop.rb", test_path, other_path, statuses)


SAMPLE_BUILDERS = {
    "go": build_go_sample,
    "cargo": build_cargo_sample,
    "maven": build_maven_sample,
    "gradle": build_gradle_sample,
    "rspec": build_rspec_sample,
}
