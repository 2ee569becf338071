"""A deployment of studies: three parties give rows, and dave receives."""

from tests.support.sites import FUNCTIONS, SMALL_STORE

SOURCE = """
from hushgate.authoring import *

@statistics
def pay(wage: Range(0, 200)):
    return {"staff": count(), "total": total(wage)}

@statistics
def heads(wage: Range(0, 200)):
    return {"staff": count()}
"""
QUERY = """
CREATE TABLE staff (id SMALLINT NOT NULL, team ENUM ('a', 'b') NOT NULL);
CREATE TABLE pay (id SMALLINT NOT NULL, wage SMALLINT CHECK (wage BETWEEN 0 AND 200));
SELECT team, sum(wage) AS total FROM staff JOIN pay USING (id) GROUP BY team ORDER BY team
"""
NOISED_QUERY = """
CREATE TABLE people (team ENUM ('a', 'b', 'c') NOT NULL);
SELECT team, count(*) AS n FROM people GROUP BY team ORDER BY team
"""
STUDIES = """
[functions.pay]
circuit = "study.py:pay"
rows = { alice = 10, bob = 10, carol = 10 }
outputs = { staff = "dave", total = ["dave", "carol"] }
quorum = 2

[functions.heads]
circuit = "study.py:heads"
rows = { alice = 10, bob = 10 }
outputs = { staff = "dave" }
quorum = 1
privacy = { epsilon = 0.5, rows_per_person = 1 }

[functions.teams]
circuit = "teams.sql"
tables = { staff = { alice = 5, bob = 5 }, pay = { alice = 5, bob = 5 } }
outputs = { result = "dave" }
quorum = 1

[functions.sizes]
circuit = "sizes.sql"
tables = { people = { alice = 10 } }
outputs = { result = "dave" }
privacy = { epsilon = 0.5, rows_per_person = 1 }
"""


def described(site, tables=STUDIES + FUNCTIONS):
    site.write("study.py", SOURCE)
    site.write("teams.sql", QUERY)
    site.write("sizes.sql", NOISED_QUERY)
    return tables + SMALL_STORE


def wages(*numbers, capacity=10):
    """As they travel: each with the mark of a real row."""
    return b"".join(bytes([it, 1]) for it in numbers).ljust(2 * capacity, b"\0")
