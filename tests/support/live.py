"""Run a scripted scenario on a real agent CLI."""

import tempfile
from pathlib import Path

from aidokit_core.registry import Registry
from aidokit_core.scripted import Run, Scenario, model_for, play
from support.screen import spawn_in_terminal

ADAPTER_NAMES = [
    adapter.manifest.name for adapter in Registry.discover().load_first_party_adapters()
]


def find_adapters_with(extension):
    """Return the names of the first-party adapters whose manifest lists `extension`."""
    manifests = (adapter.manifest for adapter in Registry.discover().load_first_party_adapters())
    return [manifest.name for manifest in manifests if extension in manifest.extensions]


def run_scenario(repo, adapter, live_path, steps, **options):
    cli = Registry.discover().get_adapter(adapter).extension("scripted")
    # The CLI's home directory holds the journal, so it must exist until the test ends.
    home = Path(tempfile.mkdtemp(prefix="cli-", dir=Path.home().parent)).resolve()
    result = play(cli, Scenario(steps, **options), repo.root, home, live_path)
    assert result.requests, f"the CLI never called the model:\n{result.stdout}\n{result.stderr}"
    return result


def run_interactive_kimi(cli, scenario, project_root, home, live_path):
    """Run `scenario` on a terminal, the only mode in which Kimi Code runs the main `Stop` hook.

    Return a `Run`, without the terminal output, once the last step of `scenario` has completed.
    """
    with model_for(cli, scenario, project_root, home, live_path) as model:
        env = {**model.stage.env, **cli.launch(model.stage).env}
        with spawn_in_terminal(["kimi", "--yolo"], project_root, env) as screen:
            screen.wait_for_text("context:")
            screen.type_line(scenario.prompt)
            screen.wait_until(lambda: scenario.steps[-1] in model.step_outputs)
    return Run(None, "", "", model.step_outputs, model.requests)
