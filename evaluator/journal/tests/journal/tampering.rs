//! With the keepers' head, a boot finds just what they vouch for, or refuses.

use std::io;

use hushgate_journal::{Change, Error, Head, Journal};
use hushgate_memory_disk::MemoryDisk;
use hushgate_store::{Block, Disk};
use ring::{aead, digest, hmac};

use crate::rig::{KEY, Rig, SLOTS, empty_disk, place, recover};

fn used() -> Rig {
    let mut rig = Rig::new(5);
    for _ in 0..60 {
        rig.change_something();
        rig.tick();
    }
    rig.settle();
    rig
}

/// Alters each slot in turn, and says how many of those disks are refused.
fn refusals(rig: &Rig, alter: impl Fn(&mut Vec<u8>, u64)) -> u64 {
    let is_refused = |slot: &u64| {
        let mut disk = rig.copy_of_disk();
        alter(&mut disk.bytes, *slot);
        let found = recover(&disk, Some(&rig.deposit));
        found.map(|it| rig.promises.check(&it, rig.promises.kept)).is_err()
    };
    (0..SLOTS).filter(is_refused).count() as u64
}

#[test]
fn a_block_that_is_changed_wiped_or_older_is_refused_if_it_is_live() {
    let mut rig = used();
    let older = rig.copy_of_disk().bytes;
    (0..SLOTS / 4).for_each(|_| rig.tick());
    let live = refusals(&rig, |bytes, slot| bytes[place(slot)][slot as usize * 65] ^= 1);
    assert!((8..SLOTS).contains(&live), "{live} blocks are live");
    assert_eq!(refusals(&rig, |bytes, slot| bytes[place(slot)].fill(0)), live);
    assert_eq!(
        refusals(&rig, |bytes, slot| bytes[place(slot)].copy_from_slice(&older[place(slot)])),
        live
    );
}

#[test]
fn blocks_that_change_places_or_are_cut_off_give_nothing_wrong() {
    let (rig, length) = (used(), place(0).len());
    let swap = |bytes: &mut Vec<u8>, slot| {
        let first = place(slot % (SLOTS - 1)).start;
        bytes[first..first + 2 * length].rotate_left(length);
    };
    assert!(refusals(&rig, swap) > 0);
    assert!(refusals(&rig, |bytes, slot| bytes.truncate(place(slot).start)) > 0);
}

#[test]
fn a_store_that_is_one_tick_old_is_stale() {
    let mut rig = used();
    let older = rig.copy_of_disk();
    rig.tick();
    assert!(matches!(recover(&older, Some(&rig.deposit)), Err(Error::Stale)));
}

/// The provider has the key, so it can go on from a copy just as an evaluator does.
#[test]
fn a_fork_with_the_same_key_and_length_is_stale() {
    let rig = used();
    let [genuine, forged] = [1, 2].map(|byte| {
        let mut rig = Rig::boot(rig.copy_of_disk(), Some(&rig.deposit), &rig.promises, 0);
        rig.commit(vec![Change::Put([0; 16], vec![byte], Vec::new())]);
        rig.settle();
        rig
    });
    assert_eq!(genuine.deposit.0.number, forged.deposit.0.number);
    assert!(matches!(recover(&forged.copy_of_disk(), Some(&genuine.deposit)), Err(Error::Stale)));
}

/// Empty blocks with these numbers, all of them live, as one who has the key could write them.
fn forged(numbers: &[u64]) -> (MemoryDisk, Head) {
    let (mut disk, mut head) = (empty_disk(), Head::default());
    for (slot, &number) in (0..).zip(numbers) {
        let (salt, fragments) = ([slot as u8; 16], [(); 0].as_slice());
        let page = (0u64, number, head.hash, head.batch, slot + 1, SLOTS, fragments);
        let mut content = postcard::to_allocvec(&page).unwrap();
        content.resize(place(0).len() - 32, 0);
        let key = hmac::Key::new(hmac::HMAC_SHA256, &KEY);
        let key = hmac::sign(&key, &[b"hushgate journal".as_slice(), &salt].concat());
        let key = aead::UnboundKey::new(&aead::AES_256_GCM, key.as_ref()).unwrap();
        let (key, nonce) =
            (aead::LessSafeKey::new(key), aead::Nonce::assume_unique_for_key([0; 12]));
        key.seal_in_place_append_tag(nonce, aead::Aad::empty(), &mut content).unwrap();
        let block: Block = [&salt, &content[..]].concat().try_into().unwrap();
        disk.write(place(slot).start as u64, &block).unwrap();
        let hash = digest::digest(&digest::SHA256, &block).as_ref().try_into().unwrap();
        head = Head { number, hash, ..head };
    }
    (disk, head)
}

/// A block from the future would later make genuine ones pass for dead.
#[test]
fn a_chain_whose_numbers_do_not_count_up_is_refused() {
    for (numbers, is_taken) in [([7, 8, 9], true), ([7, 500, 9], false), ([500, 8, 9], false)] {
        let (disk, head) = forged(&numbers);
        assert_eq!(recover(&disk, Some(&(head, Vec::new()))).is_ok(), is_taken, "{numbers:?}");
    }
}

/// It answers the first so many reads from one disk, and the rest from another.
struct Changing([MemoryDisk; 2], usize);

impl Disk for Changing {
    fn read(&mut self, offset: u64, block: &mut Block) -> io::Result<()> {
        self.1 = self.1.saturating_sub(1);
        self.0[usize::from(self.1 == 0)].read(offset, block)
    }

    fn write(&mut self, _: u64, _: &Block) -> io::Result<()> {
        unreachable!("recovery writes nothing")
    }

    fn sync(&mut self) -> io::Result<()> {
        unreachable!("recovery writes nothing")
    }
}

#[test]
fn a_disk_that_changes_while_it_is_read_gives_nothing_wrong() {
    let mut rig = used();
    let older = rig.copy_of_disk();
    for _ in 0..SLOTS / 4 {
        rig.change_something();
        rig.tick();
    }
    let outcomes = Vec::from_iter((1..600).step_by(7).map(|reads| {
        let disk = Box::new(Changing([rig.copy_of_disk(), older.clone()], reads));
        let found = Journal::recover(disk, &KEY, Some((rig.deposit.0, &rig.deposit.1)));
        found.map(|it| drop(rig.promises.check(&it, rig.promises.kept)))
    }));
    assert!(outcomes.iter().any(|it| matches!(it, Err(Error::Damaged))));
    assert!(outcomes.iter().any(Result::is_ok));
}
