"""The parts of tools/release."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE.parent.parent


class ReleaseError(Exception):
    """Stops the release; the text says why."""
