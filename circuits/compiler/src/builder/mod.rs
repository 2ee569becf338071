//! Arithmetic on words, as gates.
