-- A threshold that lets one person's value out is not credited.

--> tables = "wages"
--> givers = { a = ["alice"] }
--> shows = 777

SELECT avg(bonus) FROM b HAVING count(*) >= 5;
--> findings = [{ kind = "one_person", text = "in which bonus is NULL", owners = ["bob"], learners = ["alice"], line = 1 }]

SELECT avg(bonus) FROM b HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "in which bonus is NULL" }]

SELECT sum(wage + bonus) / 2 FROM b HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "in which bonus is NULL" }]

SELECT sum(fine) FROM a LEFT JOIN late USING (k) HAVING count(*) >= 5;
--> findings = [{ kind = "one_person", text = "in which fine is NULL" }]

SELECT sum(fine) FROM a LEFT JOIN late USING (k) HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "in which fine is NULL" }]

SELECT sum(fine) FROM (SELECT k, fine FROM a LEFT JOIN late USING (k)) JOIN b USING (k) HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "in which fine is NULL" }]

SELECT avg(pay) FROM slips GROUP BY name HAVING count(*) >= 5;
--> findings = [{ kind = "one_person", text = "one person can have many" }]

SELECT avg(pay) FROM months GROUP BY name HAVING count(*) >= 5;
--> findings = [{ kind = "one_person", text = "one person can have many" }]

SELECT avg(pay) FROM slips HAVING count(*) >= 5;
--> findings = [{ kind = "one_person", text = "one person can have many" }]

SELECT avg(pay) FROM slips GROUP BY k HAVING count(DISTINCT id) >= 5;
--> findings = [{ kind = "one_person", text = "can have many" }]

SELECT sum(fine * sick::INT) FROM late RIGHT JOIN a USING (k) HAVING count(*) >= 5;
--> findings = [{ kind = "one_person", text = "a weight inside" }]

SELECT avg(pay) FROM slips WHERE name = 'cy' HAVING count(*) >= 5;
--> findings = [{ kind = "one_person", text = "one person can have many" }]

SELECT avg(pay) FROM months GROUP BY name HAVING count(DISTINCT month) >= 5;
--> findings = [{ kind = "one_person", text = "one person can have many" }]

SELECT avg(wage) FROM b JOIN slips USING (k) HAVING count(*) >= 5;
--> findings = [{ kind = "one_person", text = "one person can have many" }]

SELECT avg(wage) FROM b JOIN slips USING (k) HAVING count(DISTINCT id) >= 5;
--> findings = [{ kind = "one_person", text = "one person can have many" }]

SELECT sum(wage * weight) FROM a JOIN b USING (k) HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "a weight inside" }]

SELECT sum(z) FROM (SELECT k, wage * weight AS z FROM a JOIN b USING (k)) JOIN a USING (k) HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "a weight inside" }]

SELECT sum(CASE WHEN k = 3 THEN wage ELSE 0 END) FROM b HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "a condition" }]

SELECT sum(coalesce(bonus, 0)) FROM b HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "a condition" }]

SELECT sum(wage) FILTER (WHERE k = 3) FROM b HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "only some of the rows" }]

SELECT (SELECT sum(wage) FROM b WHERE k = 3) FROM b HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "a subquery beside" }]

SELECT sum(wage) - sum(wage) FILTER (WHERE k <> 3) FROM b HAVING count(DISTINCT k) FILTER (WHERE k <> 3) >= 4;
--> findings = [{ kind = "one_person", text = "can be subtracted" }]

SELECT avg(wage) + stddev_pop(wage) FROM b WHERE k > 2 HAVING count(DISTINCT k) >= 2;
--> findings = [{ kind = "one_person", text = "enough to solve" }]

SELECT sum(wage * (1 - (k - 3)::BOOLEAN::INT)) FROM b HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "a condition" }]

SELECT max(wage) FROM b HAVING count(DISTINCT k) >= 5;
--> findings = [{ kind = "one_person", text = "one person's own value" }]

SELECT sum(fine) FROM late HAVING count(*) >= 5 OR true;
--> findings = [{ kind = "one_person", text = "no threshold" }]

SELECT sum(fine) FROM late HAVING count(*) <= 5;
--> findings = [{ kind = "one_person", text = "no threshold" }]

SELECT sum(fine) FROM late UNION ALL SELECT sum(k) FROM b HAVING count(*) >= 5;
--> findings = [{ kind = "one_person", text = "about one person" }]
