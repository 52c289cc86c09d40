"""The React stack pack, which supplements one of the Node.js packs."""

from collections.abc import Sequence

from aidokit_core.contract import DetectContext, DetectResult, StackPaths, ValidationCommand
from aidokit_stackpacks.node import compute_package_confidence
from aidokit_stackpacks.node.package import Package, find_packages
from aidokit_stackpacks.pack import Pack


def _find_react_packages(ctx: DetectContext) -> list[Package]:
    return [package for package in find_packages(ctx) if "react" in package.dependencies]


def _is_browser_project(ctx: DetectContext) -> bool:
    """Return whether a React package targets the browser rather than native apps or terminals."""
    return any(
        {"react-dom", "next"} & package.dependencies for package in _find_react_packages(ctx)
    )


class ReactPack(Pack):
    """Stack pack for React. The Node.js packs supply the validation commands and paths."""

    def detect(self, ctx: DetectContext) -> DetectResult:
        packages = _find_react_packages(ctx)
        result = compute_package_confidence(ctx, packages)
        if not packages:
            return result
        # Bundlers let an application list React as a development dependency.
        is_runtime = any("react" not in p.dev_dependencies or "dev" in p.scripts for p in packages)
        qualifier = "" if is_runtime else ", for development only,"
        return DetectResult(
            matched=True,
            confidence=result.confidence if is_runtime else "low",
            reason=f"react{qualifier} in {result.reason}",
            traits=("frontend",) if is_runtime and _is_browser_project(ctx) else (),
        )

    def suggest_mcps(self, ctx: DetectContext) -> Sequence[str]:
        return ["context7", "playwright"] if _is_browser_project(ctx) else ["context7"]

    def suggest_validation_commands(self, ctx: DetectContext) -> Sequence[ValidationCommand]:
        return []

    def suggest_paths(self, ctx: DetectContext) -> StackPaths:
        return StackPaths()


pack = ReactPack()
