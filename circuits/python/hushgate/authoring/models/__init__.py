"""The steps of a trained model whose parameters are a secret input. See docs/guide/serving.md.

Stored parameters depend on what each step computes, and on the order in which it reads them, so
neither may change. A better way gets a new name.
"""

from hushgate.authoring.models.steps import Model

__all__ = ["Model"]
