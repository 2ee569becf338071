-- Another party's raw values are found.

--> tables = "wages"
--> givers = { a = ["alice"] }

SELECT wage FROM a JOIN b USING (k);
--> findings = [{ kind = "raw_values", columns = ["b.wage"] }]

SELECT b.k FROM b LEFT JOIN a ON a.k = b.k;
--> findings = [{ kind = "raw_values", columns = ["b.k"] }]

SELECT b.k FROM a FULL JOIN b ON a.k = b.k;
--> findings = [{ kind = "raw_values", columns = ["b.k"] }]

SELECT k FROM b WHERE k NOT IN (SELECT k FROM a);
--> findings = [{ kind = "raw_values", columns = ["b.k"] }]

SELECT k FROM b ANTI JOIN a USING (k);
--> findings = [{ kind = "raw_values", columns = ["b.k"] }]

SELECT k FROM b WHERE k IN (SELECT k FROM a) OR k > 0;
--> findings = [{ kind = "raw_values", columns = ["b.k"] }]

SELECT k FROM b EXCEPT SELECT k FROM a;
--> findings = [{ kind = "raw_values", columns = ["b.k"] }]

SELECT k FROM a UNION SELECT k FROM b;
--> findings = [{ kind = "raw_values", columns = ["b.k"] }]

SELECT a.k FROM a JOIN b USING (k) WHERE weight < wage;
--> findings = [{ kind = "raw_values", columns = ["b.wage"] }]

SELECT a.k FROM a JOIN b USING (k) WHERE team = dept;
--> findings = [{ kind = "raw_values", columns = ["b.dept"] }]

SELECT a.k FROM a JOIN b USING (k);
--> recipients = ["carol"]
--> findings = [{ kind = "raw_values", columns = ["a.k"] }, { kind = "raw_values", columns = ["b.k"] }]

SELECT name FROM slips GROUP BY name HAVING count(*) >= 5;
--> findings = [{ kind = "raw_values", columns = ["slips.name"] }]

-- A threshold on one's own rows hides no key of the others.
SELECT born, sum(pay) FROM late JOIN slips USING (k) GROUP BY born HAVING count(DISTINCT id) >= 5;
--> givers = { slips = ["alice"] }
--> findings = [{ kind = "raw_values", columns = ["late.born"] }]
--> nothing_else = true
