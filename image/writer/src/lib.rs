//! Makes an image.
