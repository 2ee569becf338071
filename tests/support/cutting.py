"""Runs a command and kills it at one of its requests, with no chance to clean up."""

import multiprocessing
import os
import sys

from hushgate import cli
from hushgate.link.connection import Connection

KILLED = 137
# Each command starts from a process that has its imports, and no threads.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["hushgate.cli.inputs", "hushgate.cli.provider", "hushgate.once", "hushgate.provider.building"]
)


def run(folder, environment, arguments, cut=None):
    """Returns the exit status. Cut 2n is just before the nth request, and 2n + 1 just after it."""
    process = _PROCESSES.Process(target=_run, args=(folder, environment, arguments, cut))
    process.start()
    process.join(120)
    process.kill()
    return process.exitcode


def _run(folder, environment, arguments, cut):
    moments, exchange = iter(range(1000)), Connection.exchange

    def pass_a_moment(connection):
        if next(moments) == cut:
            # Only so that the evaluator's few links for a key are not used up by dead ones.
            connection.link.close()
            os._exit(KILLED)

    def one_by_one(self, *requests, **options):
        answers = []
        for request in requests:
            pass_a_moment(self)
            answers += exchange(self, request, **options)
            pass_a_moment(self)
        return answers

    Connection.exchange = one_by_one
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["hushgate", *arguments]
    cli.main()
