//! `version-1.img` is a store whose journal was written by [`sample`]. It must always open.
//!
//! With `WRITE_SAMPLE=PATH`, the first test also writes such a store in the present format.

use hushgate_journal::{Change, Error, group};
use hushgate_memory_disk::MemoryDisk;

use crate::rig::{GROUP, Rig, blob, place, recover};

const VERSION_1: &[u8] = include_bytes!("version-1.img");

/// It has each kind of line, and frames that run over a block's end.
fn sample() -> Rig {
    let (mut rig, short, long) = (Rig::new(0), blob([1; 16]), blob([2; 16]));
    rig.journal.stage(&long);
    rig.commit(vec![
        Change::Put([1; 16], b"gone".into(), Vec::new()),
        Change::Put([2; 16], b"holds blobs".into(), vec![short, long]),
    ]);
    rig.commit(vec![Change::Append([2; 16], b", and grew".into()), Change::Delete([1; 16])]);
    rig.settle();
    rig
}

#[test]
fn a_journal_of_version_1_opens_and_goes_on() {
    if let Some(path) = std::env::var_os("WRITE_SAMPLE") {
        std::fs::write(path, sample().copy_of_disk().bytes).unwrap();
    }
    let mut disk = MemoryDisk::holding(VERSION_1.into());
    assert_eq!(group(&mut disk).unwrap(), Some(GROUP));
    let mut rig = Rig::boot(disk, None, &sample().promises, 0);
    rig.found();
    rig.change_something();
    rig.settle();
    rig.promises.check(&recover(&rig.copy_of_disk(), Some(&rig.deposit)).unwrap(), 5);
}

#[test]
fn a_later_version_is_named() {
    let mut disk = MemoryDisk::holding(VERSION_1.into());
    disk.bytes[place(0).start - place(0).len() + b"hushgate journal".len()] = 2;
    assert!(matches!(group(&mut disk), Err(Error::Newer(2))));
}
