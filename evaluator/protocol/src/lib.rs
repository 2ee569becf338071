//! Manifest, messages, verifier and client.
