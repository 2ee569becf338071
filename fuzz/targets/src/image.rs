//! A provider's LUKS header behind a valid verity tree, then a host's verity superblock.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    sync::LazyLock,
};

use hushgate_image_reader::{Image, SECTOR_BYTES, Source};
use ring::digest::{SHA256, digest};

use crate::{SEPARATOR, overlay, parts};

const KEY: [u8; 64] = [7; 64];
const CONTENT: &[u8] = b"content";
const JSON: std::ops::Range<usize> = 4096..16384;
const SALT_LENGTH: usize = 80;

/// A real image's data, the hash of each of its sectors, and its superblock without the salt.
struct Built {
    data: Vec<u8>,
    hashes: Vec<u8>,
    superblock: Vec<u8>,
}

static BUILT: LazyLock<Built> = LazyLock::new(|| {
    let scratch = tempfile::tempdir().unwrap();
    let [source, path] = ["file", "disk.img"].map(|name| scratch.path().join(name));
    fs::write(&source, CONTENT).unwrap();
    let files = BTreeMap::from([("/file".into(), source)]);
    let verity = hushgate_image_writer::write_image(&path, &KEY, &files, scratch.path()).unwrap();
    let mut data = fs::read(path).unwrap();
    let superblock = data.split_off(verity.hash_offset as usize)[..SALT_LENGTH].to_vec();
    Built { hashes: hashes(&data), data, superblock }
});

struct Host {
    json: Vec<u8>,
    tree: Vec<u8>,
}

impl Source for Host {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        for (at, sector) in
            (offset as usize..).step_by(SECTOR_BYTES).zip(buffer.chunks_mut(SECTOR_BYTES))
        {
            let rest = match at.checked_sub(BUILT.data.len()) {
                Some(in_tree) => self.tree.get(in_tree..),
                None if JSON.contains(&at) => self.json.get(at - JSON.start..),
                None => BUILT.data.get(at..),
            };
            rest.unwrap_or_default().read_exact(sector)?;
        }
        Ok(())
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let json = BUILT.data[JSON].split(|&byte| byte == 0).next().unwrap();
    vec![[json, SEPARATOR, &BUILT.superblock].concat()]
}

pub fn run(input: &[u8]) -> bool {
    let (mut json, mut tree, mut parts) =
        (vec![0; JSON.len()], vec![0; SECTOR_BYTES], parts(input));
    overlay(&mut json, parts.next().unwrap_or_default());
    overlay(&mut tree, parts.next().unwrap_or(&BUILT.superblock));
    let mut level = BUILT.hashes.clone();
    overlay(&mut level[JSON.start / SECTOR_BYTES * 32..], &hashes(&json));
    while level.len() > 32 {
        level.resize(level.len().next_multiple_of(SECTOR_BYTES), 0);
        tree.splice(SECTOR_BYTES..SECTOR_BYTES, level.iter().copied());
        level = hashes(&level);
    }
    let (host, root) = (Box::new(Host { json, tree }), level.try_into().unwrap());
    let image = Image::open(host, root, BUILT.data.len() as u64, &KEY);
    let Ok(mut file) = image.and_then(|image| image.open_file("/file")) else { return false };
    let mut content = Vec::new();
    file.read_to_end(&mut content).unwrap();
    assert_eq!(content, CONTENT);
    true
}

fn hashes(sectors: &[u8]) -> Vec<u8> {
    sectors.chunks(SECTOR_BYTES).flat_map(|it| digest(&SHA256, it).as_ref().to_vec()).collect()
}
