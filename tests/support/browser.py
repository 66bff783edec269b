"""A real Chromium, and a real JupyterLab on loopback to point it at."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
).split()
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "codemirror-extension/plugin": {"defaultConfig": {"autoClosingBrackets": False}},
}


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("Chromium is not on PATH. Run scripts/get-browser.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


class Lab:
    """Serves `folder`, with settings of its own in `home`."""

    def __init__(self, folder, home, **env):
        self.token, self._home = secrets.token_hex(16), home
        for name, settings in _SETTINGS.items():
            path = home / f"settings/@jupyterlab/{name}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(settings))
        places = {
            "JUPYTER_RUNTIME_DIR": "runtime",
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        }
        env |= {name: str(home / place) for name, place in places.items()}
        options = [
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
            "--expose-app-in-browser",
            "--LabApp.extension_manager=readonly",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--ServerApp.jpserver_extensions=jupyter_lsp=False",
        ]
        with open(home / "log", "wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "jupyterlab", *options],
                cwd=folder,
                env={**os.environ, **env, "JUPYTER_TOKEN": self.token},
                stdout=log,
                stderr=log,
            )

    def url(self, notebook):
        deadline = time.monotonic() + 120
        while not (
            found := [p for p in self._home.glob("runtime/jpserver-*.json") if p.read_text()]
        ):
            is_starting = self._process.poll() is None and time.monotonic() < deadline
            assert is_starting, (self._home / "log").read_text()
            time.sleep(0.1)
        port = json.loads(found[0].read_text())["port"]
        return f"http://127.0.0.1:{port}/doc/tree/{notebook}?token={self.token}"

    def close(self):
        self._process.terminate()
        self._process.wait(60)
