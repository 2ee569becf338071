-- Whatever has no bound on what one person changes is refused.

--> tables = "people"
--> epsilon = 1

SELECT age FROM p;
--> refused = "must count, sum or average"

SELECT DISTINCT team FROM p;
--> refused = "must count, sum or average"

SELECT team FROM p GROUP BY team;
--> refused = "must count, sum or average"

SELECT max(age) FROM p;
--> refused = "a minimum, a maximum or a quantile"

SELECT count(*) FROM p HAVING median(age) > 5;
--> refused = "a minimum, a maximum or a quantile"

SELECT name, count(*) FROM p GROUP BY name;
--> refused = "known beforehand"

SELECT id, pay, count(*) FROM w GROUP BY id, pay;
--> refused = "known beforehand"

SELECT count(*) FROM p JOIN c USING (id);
--> refused = "a row of p meets"

SELECT count(*) FROM p, w;
--> refused = "meets need a bound"

SELECT count(*) FROM p FULL JOIN p AS q USING (id);
--> refused = "this join"

SELECT count(*) FROM p WHERE id NOT IN (SELECT id FROM c);
--> refused = "this subquery"

SELECT count(*) FROM p WHERE age > (SELECT avg(cost) FROM c);
--> refused = "this subquery"

SELECT count(*) FROM c WHERE id IN (SELECT id FROM p);
--> refused = "this subquery"

SELECT count(*), (SELECT max(cost) FROM c) FROM p;
--> refused = "beside aggregates"

SELECT count(*) FROM p HAVING count(*) > (SELECT count(*) FROM c);
--> refused = "beside aggregates"

SELECT count(*) FROM (SELECT * FROM p ORDER BY age LIMIT 2) AS t;
--> refused = "LIMIT in a subquery"

SELECT count(*) FROM p WHERE age > (SELECT cost FROM c WHERE c.id = p.id);
--> refused = "no flag"

-- A key that two parties share has a flag.
SELECT count(*) FROM p JOIN w USING (id);
--> givers = { p = ["alice", "bob"] }
--> refused = "no flag may depend on several parties"

CREATE TABLE fine (k DECIMAL(18, 15) PRIMARY KEY);

-- A comparison that rounds bounds nothing.
SELECT count(*) FROM fine WHERE k IN (SELECT sqrt(age) FROM p);
--> refused = "need a bound"

SELECT count(*) FROM (SELECT DISTINCT id / 7 AS k FROM p) AS t WHERE k IN (SELECT sqrt(age) FROM p);
--> refused = "need a bound"
