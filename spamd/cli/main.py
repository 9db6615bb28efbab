"""The entry point. It loads only the subcommand that is run, and turns each failure into one line."""

import atexit
import difflib
import gc
import importlib
import keyword
import os
import re
import signal
import sys
from typing import NoReturn

import click

from spamd import __version__
from spamd.cli.outputs import note
from spamd.errors import SettingsError, SpamdError

_MODULES = {
    "serve": "serve",
    "demo": "demo.command",
    "learn": "learn",
    "forget": "learn",
    "import": "site",
    "lessons": "history",
    "approve": "history",
    "undo": "history",
    "classify": "classify",
    "checks": "checks",
    "trace": "trace",
    "report": "report.command",
    "allow": "lists",
    "block": "lists",
    "excuse": "lists",
    "unlist": "lists",
    "lists": "lists",
    "accounts": "accounts",
    "token": "token",
    "link": "page",
    "digest": "page",
    "erase": "erase",
    "evaluate": "evaluate",
    "stats": "ledger",
    "verify": "ledger",
    "expire": "ledger",
    "backup": "ledger",
    "restore": "ledger",
    "postfix": "postfix.command",
    "doctor": "doctor.command",
    "config": "config",
    "completion": "completion",
    "bayes": "bayes",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if not ctx.resilient_parsing and (close := difflib.get_close_matches(cmd_name, _MODULES, n=1)):
                ctx.fail(f'No such command "{cmd_name}"; did you mean "{close[0]}"?')
            return None
        module = importlib.import_module(f"spamd.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="spamd %(version)s")
def spamd() -> None:
    """A Naive Bayes spam filter that learns from its users. Start with "spamd demo"."""


def main() -> NoReturn:
    # Our matrices are tiny, and idle BLAS threads would spin on the other cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At Python's 700, loading the modules, and then every few messages, start collections that find little.
    gc.set_threshold(10_000)
    # Otherwise Python takes every module apart before it exits, which costs a sixth of a short command.
    atexit.register(gc.freeze)
    if sys.argv[1:2] == ["serve"]:
        # Held until the daemon has a handler, since it would end one that is still loading.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    run(sys.argv[1:])


def run(arguments: list[str]) -> NoReturn:
    try:
        status = spamd.main(arguments, prog_name="spamd", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        _fail(f'{error.format_message()} See "{error.ctx.command_path if error.ctx else "spamd"} --help".', 2)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 1)
    except SpamdError as error:
        _fail(str(error), 2 if isinstance(error, SettingsError) else 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    sys.exit(status if isinstance(status, int) else 0)


def _fail(message: str, status: int) -> NoReturn:
    # A store URL that was typed in the wrong place is quoted back, as an argument or as a path.
    message = re.sub(r"(:/+[^\s:/]*:)(?!PASSWORD@)\S*@", r"\1***@", message)
    note(message)
    sys.exit(status)
