import json
import shutil
from pathlib import Path

import pytest
from support import calls

pytestmark = [
    pytest.mark.needs_py312,
    pytest.mark.filterwarnings("ignore:Task.checksum will be deprecated:DeprecationWarning"),
    pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap"),
]

TASK = {
    "instruction.md": "total.sh should add its two arguments. Fix it, and leave a note.",
    "task.toml": 'version = "1.0"\n',
    "environment/Dockerfile": "FROM debian\nCOPY app /app\nWORKDIR /app\n",
    "environment/app/total.sh": "echo $(($1 - $2))\n",
    "tests/test.sh": (
        '#!/bin/bash\n[ "$(bash /app/total.sh 2 3)" = 5 ] && reward=1 || reward=0\n'
        "echo $reward > /logs/verifier/reward.txt\n"
    ),
}
NOTE = "It's $(fixed).\n" * 10_000


def call(name, **arguments):
    return calls((name, json.dumps(arguments)))


async def run_trial(name):
    from harbor.models.trial.config import TrialConfig
    from harbor.trial.trial import Trial

    config = TrialConfig(
        trial_name=name,
        task={"path": "task"},
        agent={"import_path": "nooa_nb.agents.bench:BenchAgent", "model_name": "scripted"},
        environment={"import_path": "support.harbor_folder:FolderEnvironment"},
    )
    result = await (await Trial.create(config)).run()
    assert result.exception_info is None, result.exception_info.exception_traceback
    return result


async def test_harbor_drives_the_agent_and_its_verifier_judges_the_work(endpoint, monkeypatch):
    # Harbor imports litellm, which would download a price table.
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("HARBOR_TELEMETRY", "0")
    pytest.importorskip("harbor")
    from harbor.models.trajectories import Trajectory

    monkeypatch.setenv("LLM_MODEL", "scripted")
    monkeypatch.setenv("LLM_BASE_URL", endpoint.url)
    for name, content in TASK.items():
        (path := Path("task", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    endpoint.script(
        call("read_file", file_path="totals.sh"),
        call("read_file", file_path="total.sh"),
        call("replace", file_path="total.sh", old_string="$1 - $2", new_string="$1 + $2"),
        call("write_file", file_path="my notes/it's.txt", content=NOTE),
        call("run_shell_command", command="bash total.sh 20 22"),
        "Fixed.",
        "I would rather not.",
    )

    solved = await run_trial("solved")

    assert solved.verifier_result.rewards == {"reward": 1}
    assert solved.agent_result.n_input_tokens > 0
    assert Path("trials/solved/root/app/my notes/it's.txt").read_text() == NOTE
    steps = Trajectory.model_validate_json(
        Path("trials/solved/agent/trajectory.json").read_text()
    ).steps
    seen = [
        result.content for step in steps if step.observation for result in step.observation.results
    ]
    assert "No such file" in seen[0]
    assert "$1 - $2" in seen[1]
    assert seen[-1] == "42\n(exit code 0)"
    assert (await run_trial("unsolved")).verifier_result.rewards == {"reward": 0}
