"""Fuzz each parser with atheris, starting from our own seeds. Failing inputs are kept and named."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spamd"]):
    from fuzz import (
        attachment_checks,
        console_checks,
        file_checks,
        imap_checks,
        mail_checks,
        sender_checks,
        verify_checks,
        wire_checks,
    )
    from fuzz.seeds import FRAGMENTS, MAIL_SEEDS

_AREAS = [
    (mail_checks.CHECKS, MAIL_SEEDS),
    (wire_checks.CHECKS, wire_checks.WIRE_SEEDS),
    (attachment_checks.CHECKS, attachment_checks.ATTACHMENT_SEEDS),
    (file_checks.CHECKS, file_checks.FILE_SEEDS),
    (imap_checks.CHECKS, imap_checks.IMAP_SEEDS),
    (sender_checks.CHECKS, sender_checks.SENDER_SEEDS),
    (verify_checks.CHECKS, verify_checks.VERIFY_SEEDS),
    (console_checks.CHECKS, console_checks.CONSOLE_SEEDS),
]
TARGETS = {check.__name__: (check, seeds) for checks, seeds in _AREAS for check in checks}
assert len(TARGETS) == sum(len(checks) for checks, _ in _AREAS), "two targets have one name"
_CAPS = ("-max_len=4096", "-timeout=20", "-rss_limit_mb=1024")


def fuzz(target: str, seconds: int, folder: Path) -> None:
    """Never returns: libFuzzer ends the process."""
    check, seeds = TARGETS[target]
    inputs, dictionary = folder / "inputs", folder / "dictionary"
    inputs.mkdir()
    for number, seed in enumerate(seeds):
        (inputs / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in fragment) for fragment in FRAGMENTS)
    dictionary.write_text("".join(f'"{word}"\n' for word in escaped))
    flags = [f"-max_total_time={seconds}", f"-dict={dictionary}", f"-artifact_prefix={folder}/", *_CAPS]
    atheris.Setup([sys.argv[0], *flags, str(inputs)], check)
    atheris.Fuzz()


def passes(target: str, seconds: int) -> bool:
    folder = tempfile.mkdtemp(prefix=f"spamd-fuzz-{target}-")
    command = [sys.executable, "-m", "fuzz.run", target, f"--seconds={seconds}", f"--inside={folder}"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    lines = done.stderr.splitlines()
    if done.returncode:
        print(f"{target}: FAILED, with its input in {folder}", *lines[-25:], sep="\n", flush=True)
    else:
        print(f"{target}: {lines[-1]}", flush=True)
        shutil.rmtree(folder)
    return not done.returncode


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz.run", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=20, help="for each target (default: 20)")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    if unknown := set(chosen.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    if chosen.inside:
        fuzz(chosen.targets[0], chosen.seconds, chosen.inside)
    failures = [target for target in chosen.targets or TARGETS if not passes(target, chosen.seconds)]
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
