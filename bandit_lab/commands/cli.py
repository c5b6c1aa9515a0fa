"""What the two commands share: reading `key=value`, and saying what went wrong in one line."""

import argparse
import ast
import math
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from bandit_lab.messages import one_line, say, show_warning

MISTAKES = (ValueError, OSError, ImportError)
WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": math.inf}


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None) -> None:
        super().__init__(
            description=description, formatter_class=argparse.RawDescriptionHelpFormatter
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see --help)\n")

    def add_list(self, flag: str, metavar: str, help: str, type: Callable[..., Any] = str) -> None:
        """Add a flag that takes several values and may be repeated."""
        self.add_argument(flag, nargs="+", action="extend", metavar=metavar, type=type, help=help)

    def add_log_set(self) -> None:
        help = "a log's column or option: reward=click context=age,town arms=items.csv"
        self.add_list("--log-set", "KEY=VALUE", help, pair)

    def run(self, command: Callable[..., None], argv: Sequence[str] | None) -> None:
        """Call `command` with the parsed arguments. A user's mistake exits with one line."""
        arguments = self.parse_args(argv)
        sys.path.append(str(Path.cwd()))  # Where users keep their own agents and environments.
        try:
            with warnings.catch_warnings():
                warnings.showwarning = show_warning
                command(arguments)
        except MISTAKES as error:
            sys.exit(f"error: {one_line(error)}")
        except KeyboardInterrupt:
            say("Interrupted.")
            sys.exit(130)


def parse_value(text: str) -> Any:
    """Read a number, truth value, list or quoted string. Anything else is text.

    >>> [parse_value(text) for text in ["1e-5", "TRUE", "[32, 64]", "test", "'2024'"]]
    [1e-05, True, [32, 64], 'test', '2024']
    """
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return WORDS.get(text.lower(), text)
    return value if isinstance(value, int | float | str | list | tuple | dict | None) else text


def setting(text: str) -> tuple[str, Any]:
    """
    >>> setting("cnn-ucb.nu=0.5")
    ('cnn-ucb.nu', 0.5)
    """
    key, value = pair(text)
    return key, parse_value(value)


def grid(text: str) -> tuple[str, list[Any]]:
    """
    >>> grid("nu=0.1,1"), grid("channels=[8,8],[16,16]")
    (('nu', [0.1, 1]), ('channels', [[8, 8], [16, 16]]))
    """
    key, values = pair(text)
    between_commas = re.findall(r"(?:\[.*?\]|\(.*?\)|[^,])+", values)
    return key, [parse_value(value.strip()) for value in between_commas]


def pair(text: str) -> tuple[str, str]:
    key, _, value = text.partition("=")
    if not key or not value:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key, value
