"""Checks the import contracts of pyproject.toml over both of the package's folders."""

# Import Linter finds the second folder only if the package has been imported.
import hushgate  # noqa: F401
from importlinter.cli import lint_imports

if __name__ == "__main__":
    raise SystemExit(lint_imports(cache_dir=None, no_logo=True))
