//! `stateright` explores the real code under a hostile host, in two models: a group of keepers,
//! message by message, and whole evaluators, request by request.
//!
//! Each promise is checked twice. With all guards in place no state may break it. With a guard
//! removed, which only the harness can do, some state must.

mod replay;

mod evaluators;
mod keepers;
