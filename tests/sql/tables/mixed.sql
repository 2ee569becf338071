-- Most types, with a NULL in about one cell of seven.

DROP TABLE IF EXISTS t;
CREATE TYPE colour AS ENUM ('red', 'green', 'blue');
CREATE TEMP TABLE t (id INT PRIMARY KEY, k INT, x INT, e colour, b BOOLEAN, p DATE);
CREATE TABLE u (k INT, y DECIMAL(9, 2), s VARCHAR(40), q DATE);

INSERT INTO t SELECT i,
    CASE WHEN i % 7 <> 1 THEN i * i // 3 % 8 END,
    CASE WHEN i % 6 <> 2 THEN i * 137 % 320 - 20 END,
    CASE WHEN i % 8 <> 3 THEN ['red', 'green', 'blue'][1 + i * i // 5 % 3] END,
    CASE WHEN i % 9 <> 4 THEN i * i // 7 % 2 = 0 END,
    CASE WHEN i % 7 <> 5 THEN DATE '2023-11-22' + (i * 173 % 440)::INT END
FROM range(40) AS r (i);
INSERT INTO u SELECT
    CASE WHEN i % 7 <> 3 THEN 2 + i * i // 5 % 9 END,
    CASE WHEN i % 8 <> 1 THEN (i * 977 % 2500 - 500) * 0.01 END,
    CASE WHEN i % 6 <> 5 THEN ['a', 'b-c', 'é'][1 + i * i // 7 % 3] END,
    CASE WHEN i % 9 <> 2 THEN DATE '2023-11-22' + (i * 211 % 440)::INT END
FROM range(60) AS r (i);
