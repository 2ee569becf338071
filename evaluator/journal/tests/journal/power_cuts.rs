//! The power is cut after every write. Each write since the last sync is then kept, lost or torn,
//! whatever became of the others.

use hushgate_journal::{Change, file_bytes};
use rand::Rng;

use crate::rig::{Deposit, Promises, Rig, SLOTS, USABLE_BYTES, empty_disk, recover};

/// Does `act`, and checks what a cut after each of its writes would leave, with keepers and without.
fn cut_during(rig: &mut Rig, deposit: Option<Deposit>, act: impl FnOnce(&mut Rig)) -> usize {
    let Promises { kept, safe, .. } = rig.promises;
    let before = rig.promises.unsafe_blobs.clone();
    rig.disk.history.replace(Some(Vec::new()));
    act(rig);
    let (disks, mut promises) = (rig.disk.history.take().unwrap(), rig.promises.clone());
    promises.unsafe_blobs = before;
    for disk in &disks {
        let disk = disk.crashed(rig.random.random());
        promises.check(&recover(&disk, None).unwrap(), safe);
        deposit
            .iter()
            .for_each(|it| drop(promises.check(&recover(&disk, Some(it)).unwrap(), kept)));
    }
    disks.len()
}

/// The keepers are often late, so that the journal gets as far ahead of them as it may.
fn work(rig: &mut Rig, blocks: u64) {
    let mut written = 0;
    while written < blocks as usize {
        if rig.random.random_bool(0.7) {
            rig.change_something();
        }
        if rig.random.random_bool(0.4) {
            rig.keep();
        }
        written += cut_during(rig, Some(rig.deposit.clone()), Rig::write);
    }
}

#[test]
fn all_that_was_safe_is_there_while_the_ring_goes_round() {
    let mut rig = Rig::new(1);
    work(&mut rig, 5 * SLOTS);
    assert!(rig.promises.safe > 50 && rig.journal.free_bytes() < USABLE_BYTES / 2);
}

#[test]
fn all_that_was_safe_is_there_while_the_ring_grows() {
    // Before it has gone round, and after.
    for blocks in [SLOTS / 2, 3 * SLOTS / 2] {
        let mut rig = Rig::new(blocks);
        work(&mut rig, blocks);
        rig.journal.resize(2 * USABLE_BYTES);
        assert_eq!(rig.journal.is_growing(), blocks > SLOTS);
        work(&mut rig, 3 * SLOTS);
        let length = empty_disk().bytes.len() as u64 + file_bytes(2 * USABLE_BYTES);
        assert_eq!(rig.copy_of_disk().bytes.len() as u64, length);
    }
}

#[test]
fn all_that_was_safe_is_there_after_a_cut_upon_a_cut() {
    let mut rig = Rig::new(2);
    for seed in 0..30 {
        work(&mut rig, 5);
        rig.change_something();
        rig.disk.now.borrow_mut().sync_ticks = 1;
        rig.keep();
        rig.write();
        let deposit = (seed % 3 > 0).then_some(&rig.deposit);
        let has_keepers = deposit.is_some();
        rig = Rig::boot(rig.copy_of_disk().crashed(seed), deposit, &rig.promises, seed);
        if !has_keepers {
            assert!(cut_during(&mut rig, None, Rig::found) > 0);
        }
    }
    assert!(rig.deposit.0.number > 3 * SLOTS);
}

#[test]
fn a_cut_during_the_very_first_writes_leaves_a_journal_that_opens() {
    for seed in 0..10 {
        let mut rig = Rig::boot(empty_disk(), None, &Promises::default(), seed);
        (0..8).for_each(|_| rig.change_something());
        assert!(cut_during(&mut rig, None, Rig::found) > 0);
    }
}

/// It goes on from the keepers' head, and so writes over any later blocks.
#[test]
fn all_that_was_safe_is_there_while_a_successor_writes_its_first_blocks() {
    let mut rig = Rig::new(0);
    rig.commit(vec![Change::Put([1; 16], vec![1; 9000], Vec::new())]);
    rig.keep();
    rig.write();
    let mut rig = Rig::boot(rig.copy_of_disk(), Some(&rig.deposit), &rig.promises, 0);
    work(&mut rig, 8);
}

#[test]
fn the_blocks_that_the_keepers_name_stay_however_long_they_are_away() {
    let mut rig = Rig::new(3);
    work(&mut rig, SLOTS);
    for _ in 0..SLOTS {
        let deposit = rig.deposit.clone();
        cut_during(&mut rig, Some(deposit), Rig::write);
    }
}

#[test]
fn a_block_that_a_crashed_evaluator_has_left_ahead_never_passes_for_the_newest() {
    let mut rig = Rig::new(0);
    (0..2).for_each(|_| rig.write());
    let mut rig = Rig::boot(rig.copy_of_disk(), Some(&rig.deposit), &rig.promises, 0);
    rig.commit(vec![Change::Put([1; 16], vec![1], Vec::new())]);
    rig.settle();
    rig.promises.check(&recover(&rig.copy_of_disk(), None).unwrap(), rig.journal.last_batch());
}
