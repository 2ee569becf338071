"""Checks the import contracts of pyproject.toml over both of the package's folders."""

import hushgate
from importlinter.cli import lint_imports

if __name__ == "__main__":
    # Import Linter asks the package's spec for its folders, and that knows only the first.
    assert hushgate.__spec__ is not None
    hushgate.__spec__.submodule_search_locations = list(hushgate.__path__)
    raise SystemExit(lint_imports(cache_dir=None, no_logo=True))
