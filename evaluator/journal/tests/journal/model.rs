//! Random work, slow disks, late keepers and restarts. The rig compares each boot with its map.

use hushgate_journal::Change;
use rand::Rng;

use crate::rig::{Rig, SLOTS, USABLE_BYTES, recover};

#[test]
fn the_journal_holds_what_a_map_would() {
    for seed in 0..20 {
        let mut rig = Rig::new(seed);
        for step in 0..600 {
            match rig.random.random_range(0..100) {
                0..35 => rig.change_something(),
                35..70 => rig.write(),
                70..94 => rig.keep(),
                94..96 => rig.disk.now.borrow_mut().sync_ticks = rig.random.random_range(0..3),
                96 => rig.journal.resize(rig.journal.usable_bytes() + USABLE_BYTES / 8),
                kind => {
                    let (disk, seed) = (rig.copy_of_disk().crashed(step), 1000 * seed + step);
                    rig = Rig::boot(disk, (kind > 97).then_some(&rig.deposit), &rig.promises, seed);
                    (kind == 97).then(|| rig.found());
                }
            }
        }
        rig.settle();
        let found = recover(&rig.copy_of_disk(), None).unwrap();
        rig.promises.check(&found, rig.journal.last_batch());
        assert!(rig.deposit.0.number > 5 * SLOTS, "seed {seed}");
    }
}

#[test]
fn a_full_journal_still_takes_changes_and_gives_all_its_room_back() {
    let mut rig = Rig::new(0);
    let (empty, mut count) = (rig.journal.free_bytes(), 0);
    let put = |key: u8, fill: u8| vec![Change::Put([key; 16], vec![fill; 900], Vec::new())];
    while rig.journal.free_bytes() > 2000 {
        rig.commit(put(count, 0));
        count += 1;
    }
    for key in 0..count {
        rig.commit(put(key, 1));
        rig.settle();
    }
    rig = Rig::boot(rig.copy_of_disk(), Some(&rig.deposit), &rig.promises, 0);
    assert!(rig.journal.free_bytes() <= 2000);
    rig.commit((0..count).map(|key| Change::Delete([key; 16])).collect());
    rig.settle();
    assert_eq!(rig.journal.free_bytes(), empty);
}

#[test]
fn nothing_is_safe_before_both_the_disk_and_the_keepers_have_it() {
    for half in [Rig::write, Rig::keep] {
        let mut rig = Rig::new(0);
        rig.commit(vec![Change::Put([1; 16], vec![1], Vec::new())]);
        (0..3).for_each(|_| half(&mut rig));
        assert!(!rig.journal.is_safe(rig.journal.last_batch()));
        rig.tick();
        assert!(rig.journal.is_safe(rig.journal.last_batch()));
    }
}
