"""The operator's sign of life."""

import click

from hushgate.provider import watching


@click.command()
@click.argument("endpoint", metavar="HOST:PORT")
@click.option("--timeout", type=click.FloatRange(0, 1e9), default=5, metavar="SECONDS")
def probe(endpoint: str, timeout: float) -> None:
    """Succeed if an evaluator answers. It takes no key, and prints nothing about the evaluator."""
    watching.probe(endpoint, timeout)
