-- A recipient can subtract its own rows, and the flag can show another party's key.

--> tables = "wages"
--> nothing_else = true

SELECT avg(wage), sum(bonus) FROM b WHERE bonus > 0 HAVING count(*) >= 5;
--> givers = { b = ["alice", "bob", "carol"] }
--> findings = [{ kind = "subtraction" }]

SELECT avg(wage), sum(bonus) FROM b WHERE bonus > 0 HAVING count(*) >= 5;
--> givers = { b = ["alice", "bob"] }
--> recipients = ["dave"]
--> findings = []

SELECT avg(wage), sum(bonus) FROM b WHERE bonus > 0 HAVING count(*) >= 5;
--> recipients = ["bob"]
--> findings = []

SELECT avg(wage), sum(bonus) FROM b WHERE bonus > 0 HAVING count(DISTINCT k) >= 5;
--> givers = { b = ["bob", "carol"] }
--> findings = [{ kind = "membership", owners = ["bob", "carol"] }]
