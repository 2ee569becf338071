-- A threshold on the people that each total takes is credited.

--> tables = "wages"
--> givers = { a = ["alice"] }
--> findings = []

SELECT dept, avg(wage), stddev(wage), count(*) FROM b GROUP BY dept HAVING count(DISTINCT k) >= 5;

SELECT sick, avg(abs(fine)) FROM late GROUP BY sick HAVING count(*) >= 5;

SELECT wage > 500, count(*) FROM b GROUP BY 1 HAVING count(DISTINCT k) >= 5;

FROM (SELECT sum(fine), count(*) AS n FROM late GROUP BY year(born)) WHERE n >= 5;

SELECT avg(bonus), sum(wage) FROM b HAVING count(bonus) > 4;

SELECT avg(bonus) FROM b WHERE bonus IS NOT NULL HAVING count(DISTINCT k) >= 5;

SELECT sum(wage * bonus) / 12 FROM b WHERE bonus > 0 HAVING count(DISTINCT k) >= 5;

SELECT team, sum(wage) FROM a JOIN b USING (k) GROUP BY team HAVING count(DISTINCT k) >= 5;

SELECT dept, sum(pay) FROM b JOIN slips USING (k) GROUP BY dept HAVING count(DISTINCT k) >= 5;

SELECT sum(fine) FROM a LEFT JOIN late USING (k) HAVING 5 <= count(fine);

SELECT avg(pay) FROM months HAVING count(DISTINCT name) BETWEEN 5 AND 99;

SELECT sum(fine) FILTER (WHERE k > 1) FROM late HAVING count(*) FILTER (WHERE k > 1) >= 5;

SELECT avg(z) FROM (SELECT k, sum(pay) AS z FROM slips GROUP BY k) HAVING count(*) >= 5;

WITH g AS (SELECT dept, sum(wage) AS z FROM b GROUP BY dept HAVING count(DISTINCT k) >= 5) FROM g WHERE z > 0;

SELECT count(*) FROM a WHERE k IN (SELECT k FROM b) HAVING count(DISTINCT k) >= 5;
