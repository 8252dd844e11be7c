"""What the commands share: their help, their errors, and files that appear whole or not at all."""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

LISTED_NAMES = 6


class UserError(Exception):
    """A fault that the user can cure, so it is shown without a traceback."""


def some(names: list[str]) -> str:
    rest = len(names) - LISTED_NAMES
    return ", ".join(names[:LISTED_NAMES]) + (f" and {rest} more" if rest > 0 else "")


def spelt(text: str) -> str:
    """With its commands as they are called here: in a checkout, or from the wheel."""
    return text if __package__ == "models" else re.sub(r"python -m models\.(\w+)\.", r"onnxrun-\1 ", text)


def new_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=spelt(f"python -m {module}"),
        description=spelt(description or ""),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def run_command(main: Callable[[], None]) -> None:
    try:
        main()
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to write `path`, which is moved there only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)
