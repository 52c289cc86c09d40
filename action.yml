name: aidokit check
description: Runs a branch's validation and the base's tests against the new code, and reports weakened tests.
branding:
  icon: check-circle
  color: green

inputs:
  base:
    description: The revision to compare with. By default the pull request's target, or else the default branch.
    required: false
  validation:
    description: The commands to run, one per line. By default the tasks' or the base's policy's, or else detected.
    required: false
  working-directory:
    description: The directory of the project.
    required: false
    default: .

outputs:
  result:
    description: One of failed, review, unverified and passed.
    value: ${{ steps.check.outputs.result }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@6d4fd22b20465ccc0f7354476588e8df7c9ca0e0 # v7.1.0
      with:
        python-version: "3.15"
        update-environment: false # the project's tests keep the job's Python and PATH

    - id: install
      name: Install aidokit
      shell: bash
      env:
        INSTALLER_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv="$RUNNER_TEMP/aidokit-venv"
        "$INSTALLER_PYTHON" -I -m venv "$venv"
        python="$venv/bin/python"
        [ -e "$python" ] || python="$venv/Scripts/python.exe"
        "$python" -I -m pip install --quiet --disable-pip-version-check \
          "$GITHUB_ACTION_PATH"/packages/{watchdog,core,stackpacks,cli}
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - id: check
      name: Check the branch
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        CHECK_PYTHON: ${{ steps.install.outputs.python }}
        CHECK_BASE: ${{ inputs.base || github.event.merge_group.base_sha }}
        CHECK_DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        CHECK_VALIDATION: ${{ inputs.validation }}
      run: |
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          GIT_TERMINAL_PROMPT=0 git fetch --quiet --unshallow --no-tags origin \
            '+refs/heads/*:refs/remotes/origin/*' "$(git rev-parse HEAD)" ||
            echo '::warning title=aidokit::The checkout is shallow. Give actions/checkout fetch-depth: 0.'
        fi
        base="${CHECK_BASE:-origin/${GITHUB_BASE_REF:-$CHECK_DEFAULT_BRANCH}}"
        if ! git cat-file -e "$base" 2>/dev/null && git cat-file -e "origin/$base" 2>/dev/null; then
          base="origin/$base"
        fi
        arguments=(check "--base=$base" --run --format github-actions)
        while read -r command; do
          if [ -n "$command" ]; then arguments+=("--validation=$command"); fi
        done <<< "$CHECK_VALIDATION"
        "$CHECK_PYTHON" -I -m aidokit "${arguments[@]}"
