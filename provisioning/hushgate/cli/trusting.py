"""The option that lifts a source's confinement. It has no variable, so it cannot be left on."""

import click


def _trust(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given:
        # Most commands that take the option compile nothing, and need not load the compiler.
        from hushgate.authoring.confinement.trust import trusting

        context.with_resource(trusting(True))


trust_option = click.option(
    "--trust-source",
    is_flag=True,
    callback=_trust,
    expose_value=False,
    help="Let a source do whatever you can: read your files and keys, and use the network.",
)
