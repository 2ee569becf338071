//! The reader against images that the real tools wrote.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::rc::Rc;

use hushgate_image_reader::{Error, Image, SECTOR_BYTES, Source};
use hushgate_image_writer::{Verity, write_image};
use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;

const KEY: [u8; 64] = *b"a key\nwith a line break and a \0 in it, used whole all the same..";

/// A host that records which sectors are read, and may change them at any time.
#[derive(Clone)]
struct Host {
    bytes: Rc<RefCell<Vec<u8>>>,
    sectors_read: Rc<RefCell<BTreeSet<usize>>>,
    verity: Verity,
}

impl Source for Host {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let range = offset as usize..offset as usize + buffer.len();
        let bytes = self.bytes.borrow();
        buffer.copy_from_slice(bytes.get(range.clone()).ok_or(io::ErrorKind::UnexpectedEof)?);
        self.sectors_read.borrow_mut().extend(range.start / SECTOR_BYTES..range.end / SECTOR_BYTES);
        Ok(())
    }
}

impl Host {
    fn with(contents: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut files = BTreeMap::new();
        for (number, (name, content)) in contents.iter().enumerate() {
            let source = folder.path().join(number.to_string());
            fs::write(&source, content).unwrap();
            files.insert(name.to_string(), source);
        }
        let path = folder.path().join("disk.img");
        let verity = write_image(&path, &KEY, &files, folder.path()).unwrap();
        let bytes = Rc::new(RefCell::new(fs::read(path).unwrap()));
        Self { bytes, sectors_read: Rc::default(), verity }
    }

    fn open(&self, key: &[u8]) -> Result<Image, Error> {
        Image::open(Box::new(self.clone()), self.verity.root_hash, self.verity.hash_offset, key)
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        read(&self.open(&KEY)?, path)
    }

    fn flip(&self, offset: usize) {
        self.bytes.borrow_mut()[offset] ^= 1;
    }
}

fn read(image: &Image, path: &str) -> Result<Vec<u8>, Error> {
    let mut file = image.open_file(path)?;
    let mut content = Vec::new();
    file.read_to_end(&mut content).map_err(|error| error.downcast::<Error>().unwrap())?;
    assert_eq!(file.length(), content.len() as u64);
    Ok(content)
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    ChaCha8Rng::seed_from_u64(length as u64).fill_bytes(&mut bytes);
    bytes
}

#[test]
fn files_of_any_size_come_back() {
    let mut contents = [0, 1, 511, 4096, 4097, 3_000_001].map(noise).to_vec();
    contents.push([vec![0; 100_000], noise(9), vec![0; 100_000]].concat());
    let names: Vec<_> = (0..contents.len()).map(|number| format!("/app/a b/{number}")).collect();
    let files: Vec<_> = names.iter().zip(&contents).map(|(n, c)| (&n[..], &c[..])).collect();
    let image = Host::with(&files).open(&KEY).unwrap();
    for (name, content) in files {
        assert!(read(&image, name).unwrap() == content, "{name}");
    }
}

#[test]
fn the_size_allows_for_many_files() {
    let names: Vec<_> = (0..700).map(|number| format!("/app/circuits/{number:064x}")).collect();
    let files: Vec<_> = names.iter().map(|name| (&name[..], name.as_bytes())).collect();
    let image = Host::with(&files).open(&KEY).unwrap();
    for (name, content) in files {
        assert_eq!(read(&image, name).unwrap(), content);
    }
}

#[test]
fn a_wrong_key_a_wrong_root_and_a_missing_file_are_told_apart() {
    let mut host = Host::with(&[("/app/file", b"content")]);
    assert!(matches!(host.open(&[7; 64]), Err(Error::WrongKey)));
    assert!(matches!(host.open(&KEY[..5]), Err(Error::WrongKey)));
    assert!(matches!(host.read("/app/other"), Err(Error::Missing(path)) if path == "/app/other"));
    assert!(matches!(host.read("/app"), Err(Error::Missing(_))));
    host.verity.root_hash[31] ^= 1;
    assert!(matches!(host.open(&KEY), Err(Error::Damaged { .. })));
}

#[test]
fn a_wrong_hash_offset_or_a_short_image_is_damage() {
    let host = Host::with(&[("/file", b"content")]);
    for hash_offset in [0, 1, 512, host.verity.hash_offset + 512, 1 << 40, u64::MAX - 511] {
        let moved = Host { verity: Verity { hash_offset, ..host.verity }, ..host.clone() };
        assert!(matches!(moved.open(&KEY), Err(Error::Damaged { .. })), "{hash_offset}");
    }
    host.bytes.borrow_mut().truncate(host.verity.hash_offset as usize + 1024);
    assert!(matches!(host.open(&KEY), Err(Error::Damaged { .. })));
}

#[test]
fn a_changed_byte_in_any_sector_that_is_read_is_damage() {
    let host = Host::with(&[("/app/file", &noise(40_000))]);
    host.read("/app/file").unwrap();
    let superblock = host.verity.hash_offset as usize;
    let mut used = host.sectors_read.take();
    assert!(used.remove(&(superblock / SECTOR_BYTES)) && used.len() > 600);

    let in_sectors = used.iter().map(|sector| sector * SECTOR_BYTES + sector * 7 % SECTOR_BYTES);
    // The superblock's other bytes are a UUID and padding, which nothing uses.
    let in_superblock = (0..16).chain(32..39).chain(64..82).chain(88..120);
    for offset in in_sectors.chain(in_superblock.map(|field| superblock + field)) {
        host.flip(offset);
        assert!(matches!(host.read("/app/file"), Err(Error::Damaged { .. })), "byte {offset}");
        host.flip(offset);
    }
}

#[test]
fn a_change_after_a_first_good_read_is_damage() {
    let host = Host::with(&[("/file", &noise(2_000_000))]);
    let image = host.open(&KEY).unwrap();
    read(&image, "/file").unwrap();
    host.flip(2_000_000);
    assert!(matches!(read(&image, "/file"), Err(Error::Damaged { .. })));
}

#[test]
fn a_failed_build_keeps_the_old_image_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("disk.img");
    fs::write(&path, "old").unwrap();
    for (name, source, cause) in [
        ("/../escape", "disk.img", "without `..`"),
        ("relative", "disk.img", "must be absolute"),
        ("/file", "absent", "absent: No such file"),
    ] {
        let files = BTreeMap::from([(name.to_owned(), folder.path().join(source))]);
        let error = write_image(&path, &KEY, &files, folder.path()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
