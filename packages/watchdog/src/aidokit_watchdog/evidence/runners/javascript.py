"""Describe the JavaScript runners. Those on Node.js report through a preloaded module."""

from __future__ import annotations

from typing import Any

from aidokit_watchdog.evidence.runners import javascript_hooks

# The shim restores the option where a command sets NODE_OPTIONS itself.
_NODE_SCRIPT = r"""case $NODE_OPTIONS in
  *"$aidokit_directory"*) ;;
  *) NODE_OPTIONS="--require \"$aidokit_directory/node_modules/preload.cjs\" $NODE_OPTIONS" ;;
esac
export NODE_OPTIONS"""

_BUN_SCRIPT = r"""if [ "$1" != test ]; then
  # A package script may run `bun test`. The same arguments again mean a version manager's call.
  [ "$AIDOKIT_BUN_ARGUMENTS" = "$PWD $*" ] && exec bun "$@"
  aidokit_bun=$(command -v bun) || exec bun "$@"
  AIDOKIT_BUN_ARGUMENTS="$PWD $*" PATH=$aidokit_directory/bin:$PATH exec "$aidokit_bun" "$@"
fi
export AIDOKIT_IN_TEST="${aidokit_directory%/*}"
case " $*" in *" --reporter"*) exec bun "$@" ;; esac
grep -qs junit bunfig.toml && exec bun "$@"
shift
aidokit_has_filter=
for aidokit_argument; do
  shift
  case $aidokit_keep_going$aidokit_argument in 1--bail | 1--bail=*) continue ;; esac
  case $aidokit_argument in -*) ;; *) aidokit_has_filter=1 ;; esac
  set -- "$@" "$aidokit_argument"
done
[ -n "$aidokit_has_filter" ] || while IFS= read -r aidokit_file; do
  set -- "$@" --pass-with-no-tests "${aidokit_file##*/}"
done <"$aidokit_selected_paths"
echo >"$aidokit_report.xml" # Bun writes no report if no file loads
set -- test --reporter=junit --reporter-outfile="$aidokit_report.xml" "$@"
"""

_SNAPSHOTS = ["**/__snapshots__/**", "**/*.{snap,snapshot}"]

# Coverage tools ignore the files in `node_modules`.
RUNNERS: list[dict[str, Any]] = [
    {
        "name": "node",
        "format": "json-lines",
        "files": {
            "node_modules/preload.cjs": javascript_hooks.PRELOAD,
            "node_modules/recorder.cjs": javascript_hooks.RECORDER,
            "node_modules/hook.cjs": javascript_hooks.NODE_HOOK,
        },
        "optionVariables": {"NODE_OPTIONS": '--require "{directory}/node_modules/preload.cjs"'},
        "shims": {"node": _NODE_SCRIPT},
        "shimKeyword": "NODE_OPTIONS",
        "settings": ["**/package.json", "**/node.config.json", *_SNAPSHOTS],
    },
    {
        "name": "vitest",
        "format": "json-lines",
        "files": {"node_modules/hook.cjs": javascript_hooks.VITEST_HOOK},
        "settings": [
            "**/package.json",
            "**/{vite,vitest,vitest.*}.config.*",
            "**/vitest{.,-}{workspace,setup}.*",
            "**/__mocks__/**",
            *_SNAPSHOTS,
        ],
    },
    {
        "name": "jest",
        "format": "json-lines",
        "files": {"node_modules/hook.cjs": javascript_hooks.JEST_HOOK},
        "settings": [
            "**/package.json",
            "**/{jest,jest.*}.config.*",
            "**/{jest.setup,jest-setup,setupTests}.*",
            "**/__mocks__/**",
            *_SNAPSHOTS,
        ],
    },
    {
        "name": "mocha",
        "format": "json-lines",
        "files": {"node_modules/hook.cjs": javascript_hooks.MOCHA_HOOK},
        "settings": ["**/package.json", "**/.mocharc.*"],
    },
    {
        "name": "bun",
        "format": "bun",
        "shims": {"bun": _BUN_SCRIPT},
        "settings": ["**/package.json", "**/bunfig.toml", *_SNAPSHOTS],
    },
]
