"""The entry point: finds the command, and turns mistakes and notices into single lines on standard error."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Annotated, NoReturn

import typer

import sumout
from sumout import Notice, SumoutError
from sumout.cli.output import note, tell
from sumout.cli.remedies import word_for, worded

COMMANDS = {
    "questions": ("query", "explain", "predict", "sample"),
    "decide": ("decide",),
    "counterfactual": ("counterfactual",),
    "effect": ("effect",),
    "learning": ("learn", "fit"),
    "validation": ("validate",),
    "models": ("info", "convert"),
    **{name: (name,) for name in ("independent", "gaussian", "classify", "spam", "markov", "draw", "serve", "compile")},
}
"""Each module in commands/, with the commands that its `app` holds."""


def build(command: str = "") -> typer.Typer:
    """The application. Given a command's name, it loads only that one's module."""
    app = typer.Typer(name="sumout", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_options)
    for module in [module for module, names in COMMANDS.items() if command in names] or COMMANDS:
        app.add_typer(import_module(f"sumout.cli.commands.{module}").app)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with 0, or 2 for a user's mistake, or 130 on Ctrl-C."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Imports make many objects and no garbage. Searching them, on the way and at exit, is a fifth of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        _exit_on_signals()
    logging.basicConfig(format="%(message)s", handlers=[_Teller()])
    logging.getLogger("sumout").setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    with warnings.catch_warnings():
        warnings.simplefilter("always", Notice)
        warnings.showwarning = lambda message, *_, **__: note(message)
        try:
            build(*arguments[:1])(arguments, prog_name="sumout")
        except SumoutError as error:
            _fail(worded(error))
        except OSError as error:
            _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
        finally:
            word_for(None)


def _exit_on_signals() -> None:
    """End by an exception when told to stop or when the terminal closes, so that temporary files are removed."""

    def hang_up(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # the shell sends it too, and that one must not cut the cleaning short
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, hang_up)


class _Teller(logging.Handler):
    """Writes to standard error as it is at the time, which a progress bar replaces so as to stay below the lines."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(self.format(record))


def _fail(message: str) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again at exit, and report it a second time
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    tell(f"error: {message}")
    sys.exit(2)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sumout {sumout.__version__}")
        raise typer.Exit


def _options(
    threads: Annotated[int | None, typer.Option(help="Use at most this many threads.", min=1)] = None,
    hours: Annotated[float | None, typer.Option(help="Allow inference this long, in place of 1; inf for any.")] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Multivariate probability models with fast, exact inference.

    Results go to standard output, notices and progress to standard error. A mistake ends with exit status 2.
    """
    if threads:
        sumout.set_threads(threads)
    if hours is not None:
        sumout.set_time_limit(hours)
