//! System calls and the tick loop.
