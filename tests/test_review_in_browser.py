import json

import nbformat
import pytest
from support.browser import Lab, chromium

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.xdist_group("browser")

CELL = """
from typing import Literal
from pydantic import BaseModel
from nooa_nb import FakeLLMClient, PredictStrategy, review, strategy

class Ticket(BaseModel):
    team: Literal["billing", "shipping"]
    title: str
    confidence: float

@strategy(PredictStrategy())
def triage(text: str) -> Ticket: ...

replies = [{"team": "billing", "title": f"Ticket {n}", "confidence": (20 - n) / 20} for n in range(12)]
texts = [f"<img src=x onerror='window.planted=1'> costs $1 or $2, {n}" for n in range(12)]
review(triage.map(texts, llm=FakeLLMClient(replies), concurrency=1), "cases.jsonl")
"""


def test_a_result_is_corrected_and_saved_in_jupyterlab(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python",
        "language": "python",
    }
    nbformat.write(notebook, tmp_path / "review.ipynb")
    with chromium() as browser:
        lab = Lab(tmp_path, tmp_path / ".lab")
        try:
            page = browser.new_page()
            page.goto(lab.url("review.ipynb"))
            expect(page.get_by_text("| Idle")).to_be_visible()
            page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
            widget = page.locator(".nooa-review")
            first = widget.locator("tr").nth(1)
            expect(first).to_contain_text(
                "<img src=x onerror='window.planted=1'> costs $1 or $2, 11"
            )
            expect(page.get_by_text("triage: 12 of 12 rows")).to_be_visible()
            first.get_by_label("team").select_option(label="shipping")
            first.get_by_label("confidence").fill("sure")
            first.get_by_role("button", name="Save").click()
            expect(first.get_by_role("alert")).to_contain_text("confidence takes JSON")
            first.get_by_label("confidence").fill("1")
            first.get_by_role("button", name="Save").click()
            expect(first.get_by_role("status")).to_have_text("corrected")
            widget.get_by_role("button", name="Next").click()
            expect(widget.locator("tr")).to_have_count(3)
            assert page.evaluate("window.planted") is None
        finally:
            lab.close()
    saved = json.loads((tmp_path / "cases.jsonl").read_text())
    assert saved["expected"] == {"team": "shipping", "title": "Ticket 11", "confidence": 1}
