"""Runs a command and kills it at one of its requests, with no chance to clean up."""

import os
from functools import partial

from hushgate.link.connection import Connection

from tests.support import commands

KILLED = 137


def run(folder, environment, arguments, cut=None):
    """Returns the exit status. Cut 2n is just before the nth request, and 2n + 1 just after it."""
    done = commands.run(arguments, folder, environment, partial(_cut_at, cut))
    print(done.stderr)
    return done.returncode


def _cut_at(cut):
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
