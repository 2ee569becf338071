-- One's own matching rows show membership, and no raw values.

--> tables = "wages"
--> givers = { a = ["alice"] }
--> findings = [{ kind = "membership", columns = ["b.k"], owners = ["bob"] }]
--> nothing_else = true

SELECT a.k, weight FROM a JOIN b USING (k);

SELECT b.k FROM a, b WHERE a.k = b.k;

SELECT k FROM a WHERE k IN (SELECT k FROM b);

SELECT k FROM b WHERE k IN (SELECT k FROM a);

SELECT k FROM b WHERE EXISTS (SELECT * FROM a WHERE a.k = b.k);

SELECT k, k IN (SELECT k FROM b) FROM a;

SELECT a.k, b.k FROM a LEFT JOIN b ON a.k = b.k;

SELECT k FROM b INTERSECT SELECT k FROM a;

SELECT k FROM a EXCEPT SELECT k FROM b;
