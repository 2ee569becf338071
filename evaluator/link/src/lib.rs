//! Constant-rate links.
