- id: aidokit-check
  name: aidokit check
  description: Checks the uncommitted changes against the rules. Needs `aidokit init`.
  entry: aidokit check
  language: python
  language_version: python3.15
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"

- id: aidokit-check-run
  name: aidokit check --run
  description: Also runs the validation, and HEAD's tests against the new code. Needs no setup.
  entry: python -I -m aidokit.pre_commit_hook check --run
  language: python
  language_version: python3.15
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
