"""Finding the programs that tests run."""

import importlib
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


def unavailable(reason):
    """Skips the test, except in CI, where a skip would hide a hole in the suite."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(name):
    """The path of an installed program. An ordinary user's PATH lacks the sbin folders."""
    search = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
    return shutil.which(name, path=search) or unavailable(f"{name} is not installed")


def require_module(name):
    """A Python module that only some tests need, so that the others run without it."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return unavailable(f"Python's {name} is not installed")


def relight_path():
    return ROOT / os.environ.get("RELIGHT", "build/sanitize/relight")


def require_built(path):
    if not path.exists():
        pytest.fail(f"{path} is not built: run make test, or set RELIGHT to the binary to test")
    return path
