-- A capacity can be met exactly, and not passed.

CREATE TABLE t (k INT, x INT);
CREATE TABLE u (k INT, y INT);

INSERT INTO t VALUES (1, 1), (1, 2), (2, 3), (NULL, 4), (3, 5);
INSERT INTO u VALUES (1, 6), (1, 7), (2, 8), (NULL, 9);

SELECT x, y FROM t JOIN u ON t.k = u.k;
--> refused = "join_rows = N"
--> at = "t.k"

SELECT x + y FROM t, u;
--> refused = "join_rows"
--> at = "u"

SELECT x, y FROM t JOIN u USING (k);
--> join_rows = 5

SELECT x, y FROM t JOIN u USING (k);
--> join_rows = 4
--> refused = "has set its flag"

SELECT k FROM t WHERE x > 2;
--> max_rows = 3

SELECT k FROM t WHERE x > 2;
--> max_rows = 2
--> refused = "has set its flag"
