"""Lines for the user, on standard error."""

import sys


def say(message: str) -> None:
    """Tell the user something, clear of progress bars and of the results on standard output."""
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr)


def show_warning(message: object, *where: object, **more: object) -> None:
    say(f"warning: {one_line(message)}")


def one_line(message: object) -> str:
    return " ".join(str(message).split())
