"""The remedies of errors and notices in the shell's words: the flags that the running command has."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

import typer

from sumout import Message, Remedy

_METHODS = {"sampling": ("samples", 100_000), "local": ("local", True), "particles": ("particles", 100_000)}
"""The option and value that stand for each method."""

_OTHER_NAMES = {"predict": "target", "method": "samples"}
"""The option to use where a command has none of the library's name."""

_COMMANDS = {"effect": "run sumout effect", "to_network": "run sumout markov unroll"}
"""The advice for a remedy that is another function."""

_running: typer.Context | None = None


def word_for(context: typer.Context | None) -> None:
    """Set the command that is running. Its notices may come from any thread."""
    global _running
    _running = context


def worded(cause: str | Exception) -> str:
    """The text of an error or a notice, without the remedies that the running command cannot apply."""
    message = Message(cause)
    advice = ((remedy.purpose, _advice(remedy, _running)) for remedy in message.remedies if _running)
    return Message(message.problem, *(f"To {purpose}, {how}" for purpose, how in advice if how))


def _advice(remedy: Remedy, context: Any) -> str | None:
    option, value = remedy.option, remedy.value
    if option == "hours":
        return f"start with {context.command_path.replace('sumout', 'sumout --hours N', 1)}"
    if option in _COMMANDS:
        return _COMMANDS[option]
    if option == "fit":
        settings = (_typed("--kind" if name == "kinds" else f"--{name}", each) for name, each in value.items())
        return f"run sumout learn or fit with {' '.join(settings)}"
    if option == "method" and value in _METHODS:
        option, value = _METHODS[value]
    if not (parameter := _parameter(context.command, option) or _parameter(context.command, _OTHER_NAMES.get(option))):
        return None
    flag = parameter.opts[0]
    if remedy.unset or (value is False and not parameter.secondary_opts):
        return f"leave out {'/'.join([flag, *parameter.secondary_opts])}"
    if value is None:
        return f"give {flag}" + (f", such as {_word(remedy.choices[0])}" if remedy.choices else "")
    if parameter.is_flag:
        return f"add {flag if value else parameter.secondary_opts[0]}"
    return f"add {_typed(flag, value)}"


def _parameter(command: Any, option: str | None) -> Any:
    flag = f"--{option}".replace("_", "-")
    flagged = (each for each in command.params if each.param_type_name == "option")
    return next((each for each in flagged if each.name == option or flag in each.opts), None)


def _typed(flag: str, value: Any) -> str:
    """A flag with its value, as it is typed. It is repeated for each item of a list or a mapping."""
    if flag == "--recode":
        value = [f"{_plain(at)}:{_plain(old)}={_plain(new)}" for at in value for old, new in value[at].items()]
    elif flag == "--rename":
        value = [f"{_plain(old)}={_plain(new)}" for old, new in value.items()]
    elif isinstance(value, Mapping):
        value = [f"{name}={item}" for name, item in value.items()]
    items = (value or [""]) if isinstance(value, list) else [value]
    return " ".join(f"{flag} {_word(item)}" for item in items)


def _plain(part: object) -> str:
    """With a backslash before each mark that would end it. A missing value is typed as nothing."""
    return re.sub(r"[\\:=]", r"\\\g<0>", "" if part is None else str(part))


def _word(value: object) -> str:
    """Quoted for the shell, and so that a last mark does not pass for the sentence's own."""
    word = shlex.quote(str(value))
    return word if word[-1].isalnum() or word.endswith("'") else f"'{word}'"
