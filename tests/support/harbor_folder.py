"""A Harbor environment that is a local folder. bubblewrap gives it the paths that Harbor expects."""

import asyncio
import shutil

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities


class FolderEnvironment(BaseEnvironment):
    @staticmethod
    def type():
        return "folder"

    @property
    def capabilities(self):
        return EnvironmentCapabilities()

    def _validate_definition(self):
        assert (self.environment_dir / "app").is_dir()

    def _outside(self, path):
        return self.trial_paths.trial_dir / "root" / str(path).lstrip("/")

    async def start(self, force_build):
        shutil.copytree(self.environment_dir / "app", self._outside("app"))
        for folder in ("logs/agent", "logs/verifier", "logs/artifacts", "tmp"):
            self._outside(folder).mkdir(parents=True)

    async def stop(self, delete):
        """The folder stays, for the test to look at."""

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        words = [
            "--unshare-all",
            "--die-with-parent",
            "--bind",
            self._outside("/"),
            "/",
            "--dev",
            "/dev",
        ]
        for folder in ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"):
            words += ["--ro-bind-try", folder, folder]
        process = await asyncio.create_subprocess_exec(
            shutil.which("bwrap"),
            *words,
            *("--chdir", cwd or "/app", "bash", "-c", command),
            env={"PATH": "/usr/bin:/bin", **(env or {})},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        out, err = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(stdout=out.decode(), stderr=err.decode(), return_code=process.returncode)
