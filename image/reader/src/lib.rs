//! Reads an image through verity, LUKS and ext4.
