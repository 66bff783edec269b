"""Each tutorial runs from its recording, in a copy of its folder, and must leave the right values."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
import yaml
from nbclient import NotebookClient

ROOT = Path(__file__).parent.parent
TUTORIALS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_tutorial = pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.name[:2])

# Run as a last cell. The figures are those of plain pandas, but for the model's recorded opinions.
CHECKS = {
    "01": """
assert type(mass) is dict
assert {name: round(grams) for name, grams in mass.items()} == {"Adelie": 3701, "Chinstrap": 3733, "Gentoo": 5076}
assert (on_dream, on_biscoe, round(p, 4)) == (124, 168, 0.0062)
assert penguins.shape == (344, 8)
""",
    "02": """
assert (gentoo, adelie) == (6300.0, 4775.0) and type(gentoo) is float
assert name == Name(english_name="Chinstrap penguin", latin_name="Pygoscelis antarctica")
""",
    "03": """
assert totals["CodeAct"] == totals["pandas"] == 37_225 != totals["Predict"]
assert about_blood(notes[0]) is True
assert decisions[0].probability_true > decisions[1].probability_true
for decision in decisions:
    assert (decision.value is None) == (0.4 < decision.probability_true < 0.6)
""",
    "04": """
assert on_dream == 124
later = birds[birds.year == 2009]
assert len(wrong) == (tree.predict(later[features]) != later.species).sum() == 8
assert story == "Penguins fool a decision tree: 8 birds were misclassified."
""",
    "05": """
assert len(notes) == 57 and notes.note.nunique() == 7
answers = dict(zip(notes.note, notes.topic))
assert answers["Nest never observed with full clutch."] == "nest"
assert report.frame.passed.tolist() == [answers[note] == label for note, label in labels.items()]
assert (report.frame.passed.sum(), second.frame.passed.sum()) == (3, 6)
""",
    "06": """
assert longest == 59.6
assert spans.name.tolist() == ["Reviewer.odd_one_out", "fake"]
assert "data:image/png;base64," in str(script.requests[0])
""",
    "07": """
import json
assert "fish" in diet.lower()
assert "Start with the island in capitals" in results[0]
assert json.loads(results[1]) == {"Chinstrap": 68, "Adelie": 56}
""",
    "08": """
assert total == 344
assert "344 rows" in changes[0] and "333 rows" in changes[1]
assert heaviest == 6300.0 and "exited with code 1" in str(script.requests[1])
assert recalled == "Report body mass in kilograms."
""",
}
SHOWN = {"01": ["image/png", "344 → 333 rows"], "06": ["image/png", "Trace browser, 1 run"]}


def outputs_of(notebook):
    return str([cell.get("outputs") for cell in notebook.cells])


def test_there_is_a_tutorial_for_each_check():
    assert [path.name[:2] for path in TUTORIALS] == list(CHECKS)


@pytest.mark.both_stacks
@each_tutorial
def test_tutorial_gives_the_right_values(path, monkeypatch):
    monkeypatch.setenv("NOOA_NB_REPLAY_STRICT", "1")
    folder = shutil.copytree(path.parent, "notebooks")
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS[path.name[:2]]))

    NotebookClient(notebook, timeout=200, resources={"metadata": {"path": folder}}).execute()

    for text in SHOWN.get(path.name[:2], ()):
        assert text in outputs_of(notebook)


@each_tutorial
def test_saved_tutorial_was_run_from_the_top_and_shows_no_local_path(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not re.search(rf"/home/|/Users/|/tmp/|{re.escape(str(ROOT))}/", outputs_of(notebook))


@each_tutorial
def test_links_and_badges_lead_to_files(path):
    text = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)
    assert text.count(f"notebooks/{path.name})") == 2
    for target in re.findall(r"\]\((?!https:)([^)#]+)", text):
        assert (path.parent / target).exists()


@each_tutorial
def test_recording_holds_only_the_real_model(path):
    recording = path.parent / "recordings" / f"{path.name[:2]}.yaml"
    _, *entries = yaml.safe_load_all(recording.read_text("utf-8"))
    assert {entry["model"] for entry in entries} == {"local"}


@pytest.fixture
def set_repository(tmp_path):
    for name in ("scripts", "notebooks", "docs"):
        shutil.copytree(ROOT / name, name)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, name)
    command = [sys.executable, "scripts/set_repository.py"]
    return lambda url: subprocess.run([*command, url], capture_output=True, text=True)


def texts():
    paths = (path for path in Path().rglob("*") if path.suffix in (".md", ".ipynb", ".toml"))
    return {path: path.read_text("utf-8") for path in paths}


def test_one_command_sets_the_address_everywhere(set_repository):
    before = texts()
    address = tomllib.loads(before[Path("pyproject.toml")])["project"]["urls"]["Repository"]
    old = address.removeprefix("https://github.com/")
    assert all(before[path.relative_to(ROOT)].count(old) == 3 for path in TUTORIALS)

    assert set_repository("git@github.com:1st-lab/agents.nb.git").returncode == 0
    assert texts() == {
        path: text.replace(old, "1st-lab/agents.nb") for path, text in before.items()
    }

    assert set_repository(f"{address}/").returncode == 0
    assert texts() == before


def test_a_wrong_address_changes_nothing(set_repository):
    before = texts()
    ended = set_repository('https://github.com/lab/name"; ls')
    assert ended.returncode == 2
    assert "is not like https://github.com/you/name" in ended.stderr
    assert texts() == before
