//! Provisioning state and jobs.
