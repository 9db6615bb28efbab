"""Earlier versions of spamd, installed from the git history to measure against."""

import subprocess
import sys
from pathlib import Path

COMMITS = {"1.0": "cc275be", "1.1": "3cd93ed"}


def python_of(version):
    """The first call installs that version under build/."""
    folder = Path(f"build/release-{version}").absolute()
    if not (folder / "venv/bin/spamd").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", "archive", "--output", folder / "spamd.tar", COMMITS[version]], check=True)
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        subprocess.run([folder / "venv/bin/pip", "install", "--quiet", folder / "spamd.tar"], check=True)
    return folder / "venv/bin/python"
