//! The topology of universal circuits.
