-- But for its noise, a query gives DuckDB's answer.

--> tables = "people"
--> epsilon = 1

SELECT count(*), count(team), sum(age), avg(age), count(DISTINCT name) FROM p;

SELECT age, age > 50, count(DISTINCT name) FROM p GROUP BY 1, 2 HAVING count(*) > 0;

SELECT age // 10, count(DISTINCT (team, name)) FROM p GROUP BY 1 HAVING count(*) > 0;

SELECT year, sum(pay), round(avg(pay), 2) FROM w GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2;

SELECT sum(1 / age), sum(sqrt(age * 2)) > 6.8 FROM p WHERE age < 9;
--> rows = ["0.375000, True"]
