//! The first blocks of the file, which say that it is a store, how large, and under which key.
//!
//! They are written once. Each fits in one sector, so a crash cannot tear it.

use std::io::ErrorKind;

use ring::digest::{Digest, SHA256, digest};
use ring::hkdf::{self, HKDF_SHA256};
use ring::hmac::{self, HMAC_SHA256};

use crate::block::{Fields, Keys, join};
use crate::disk::SUPERBLOCK_COPIES as COPIES;
use crate::{BLOCK_BYTES, Block, Disk, DiskError, Geometry};

const MAGIC: [u8; 16] = *b"hushgate store\0\0";
const VERSION: u32 = 1;
/// Magic, version, slots and salt; a MAC of them follows, then a checksum of both.
const FIELD_BYTES: usize = 56;
const CHECKED_BYTES: usize = FIELD_BYTES + 32;
const ZEROS: Block = [0; BLOCK_BYTES];

/// Checks the key against the store, or formats an empty file with `new_salt`.
pub fn open(
    key: &[u8; 32],
    wanted: Geometry,
    new_salt: [u8; 32],
    disk: &mut dyn Disk,
) -> Result<(Keys, Geometry), DiskError> {
    let copies = [read(disk, 0, &wanted)?, read(disk, BLOCK_BYTES as u64, &wanted)?];
    if copies == [ZEROS; 2] {
        return format(key, wanted, new_salt, disk);
    }
    let block = copies.iter().find(|it| is_intact(it)).ok_or(DiskError::NotAStore)?;
    let (version, slots, salt) = parse(block).ok_or(DiskError::NotAStore)?;
    if version != VERSION {
        return Err(DiskError::NewerFormat(version));
    }
    let keys = derive(key, &salt);
    hmac::verify(&mac_key(&keys), &block[..FIELD_BYTES], &block[FIELD_BYTES..CHECKED_BYTES])
        .map_err(|_| DiskError::WrongKey)?;
    let found = wanted.with_slots(slots)?;
    read(disk, found.file_bytes() - BLOCK_BYTES as u64, &found)?;
    Ok((keys, found))
}

/// Where the store ends, as far as can be told without its key. The journal follows it.
pub fn claimed_bytes(disk: &mut dyn Disk) -> Option<u64> {
    (0..COPIES).find_map(|copy| {
        let mut block = ZEROS;
        disk.read(copy * BLOCK_BYTES as u64, &mut block).ok()?;
        claim_of(&block)
    })
}

/// The same from one copy of the first block.
pub fn claim_of(block: &Block) -> Option<u64> {
    let (_, slots, _) = parse(block).filter(|_| is_intact(block))?;
    Some((COPIES + 2 * u64::from(slots)) * BLOCK_BYTES as u64)
}

fn is_intact(copy: &Block) -> bool {
    copy[CHECKED_BYTES..].starts_with(checksum(copy).as_ref())
}

fn format(
    key: &[u8; 32],
    geometry: Geometry,
    salt: [u8; 32],
    disk: &mut dyn Disk,
) -> Result<(Keys, Geometry), DiskError> {
    for offset in (0..geometry.file_bytes()).step_by(BLOCK_BYTES) {
        if read(disk, offset, &geometry)? != ZEROS {
            return Err(DiskError::NotAStore);
        }
    }
    let keys = derive(key, &salt);
    let mut block = ZEROS;
    join(
        &mut block,
        &[&MAGIC, &VERSION.to_le_bytes(), &geometry.epoch_blocks().to_le_bytes(), &salt],
    );
    let mac = hmac::sign(&mac_key(&keys), &block[..FIELD_BYTES]);
    join(&mut block[FIELD_BYTES..], &[mac.as_ref()]);
    let checksum = checksum(&block);
    join(&mut block[CHECKED_BYTES..], &[checksum.as_ref()]);
    for copy in 0..COPIES {
        disk.write(copy * BLOCK_BYTES as u64, &block)?;
    }
    Ok((keys, geometry))
}

fn parse(block: &Block) -> Option<(u32, u32, [u8; 32])> {
    let mut fields = Fields(block.strip_prefix(&MAGIC)?);
    Some((fields.u32()?, fields.u32()?, fields.array()?))
}

/// Needs no key, and so tells damage from a wrong key.
fn checksum(block: &Block) -> Digest {
    digest(&SHA256, &block[..CHECKED_BYTES])
}

fn derive(key: &[u8; 32], salt: &[u8; 32]) -> Keys {
    Keys(hkdf::Salt::new(HKDF_SHA256, salt).extract(key))
}

fn mac_key(keys: &Keys) -> hmac::Key {
    keys.0.expand(&[b"superblock"], HMAC_SHA256).expect("a key is short").into()
}

fn read(disk: &mut dyn Disk, offset: u64, geometry: &Geometry) -> Result<Block, DiskError> {
    let mut block = ZEROS;
    disk.read(offset, &mut block).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => DiskError::TooShort(geometry.file_bytes()),
        _ => error.into(),
    })?;
    Ok(block)
}
