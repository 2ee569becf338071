-- What does each diagnosis typically cost? The hospital knows the diagnoses, and two insurers
-- know the bills. Diagnoses with fewer than five adult patients are left out.

CREATE TABLE patients (
    id VARCHAR(12) PRIMARY KEY,
    diagnosis ENUM ('asthma', 'diabetes', 'fracture') NOT NULL,
    age INTEGER CHECK (age BETWEEN 0 AND 120)
);
CREATE TABLE claims (patient VARCHAR(12) NOT NULL, paid DATE, cost DECIMAL(9, 2));

SELECT diagnosis, count(DISTINCT id) AS people, median(cost) AS typical
FROM patients JOIN claims ON patient = id
WHERE age >= 18 AND paid >= DATE '2026-01-01' AND cost IS NOT NULL
GROUP BY diagnosis HAVING count(DISTINCT id) >= 5
ORDER BY diagnosis;
