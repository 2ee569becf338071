-- A missing semicolon is named, at the statement that follows it.

--> refused = "a semicolon is missing"

CREATE TABLE u (x INT)
CREATE TABLE t (x INT); FROM t;
--> at = "CREATE TABLE t"

CREATE TABLE t (x INT)
SELECT x FROM t;
--> at = "SELECT x"

CREATE TABLE t (x INT)
WITH w AS (FROM t) FROM w;
--> at = "WITH"

CREATE TYPE e AS ENUM ('a')
CREATE TABLE t (x INT); FROM t;
--> at = "CREATE TABLE t"

DROP TABLE IF EXISTS t
CREATE TABLE t (x INT); FROM t;
--> at = "CREATE TABLE t"

CREATE TABLE t (x INT); CREATE VIEW v AS SELECT x FROM t
SELECT x FROM v;
--> at = "SELECT x"
