//! What the host sees of the journal does not depend on what it holds.

use std::collections::BTreeSet;

use hushgate_journal::Change;
use hushgate_memory_disk::Call;

use crate::rig::{Rig, SLOTS, USABLE_BYTES, place};

const TICKS: u64 = 100;

fn idle(_: &mut Rig) {}

fn deleting(rig: &mut Rig) {
    rig.commit(vec![Change::Delete([u8::MAX; 16])]);
}

/// The calls of each tick, with late keepers, a slow disk and a larger ring on the way. Then those
/// of a boot with keepers, and of one without.
fn trace(work: fn(&mut Rig)) -> Vec<Vec<Call>> {
    let (mut rig, mut trace) = (Rig::new(0), Vec::new());
    let take = |rig: &Rig| std::mem::take(&mut rig.disk.now.borrow_mut().calls);
    for tick in 0..TICKS {
        match tick {
            30 => rig.journal.resize(2 * USABLE_BYTES),
            60 => rig.disk.now.borrow_mut().sync_ticks = 2,
            _ => work(&mut rig),
        }
        rig.write();
        (tick % 20 < 15).then(|| rig.keep());
        trace.push(take(&rig));
    }
    for deposit in [Some(&rig.deposit), None] {
        trace.push(take(&Rig::boot(rig.copy_of_disk(), deposit, &rig.promises, 0)));
    }
    trace
}

#[test]
fn reads_writes_and_syncs_are_the_same_whatever_is_recorded() {
    let expected = trace(idle);
    let writes = expected.iter().flatten().filter(|it| matches!(it, Call::Write(_)));
    assert!(writes.count() as u64 > 3 * SLOTS);
    for work in [deleting, Rig::change_something] {
        assert!(trace(work) == expected);
    }
}

#[test]
fn no_sixteen_bytes_are_written_twice_even_after_a_rollback() {
    let (first, mut seen) = (Rig::new(0), BTreeSet::new());
    for _ in 0..2 {
        let mut rig = Rig::boot(first.copy_of_disk(), Some(&first.deposit), &first.promises, 0);
        let start = rig.deposit.0.number;
        rig.commit(vec![Change::Put([1; 16], vec![0; 9000], Vec::new())]);
        (0..10).for_each(|_| rig.tick());
        let disk = rig.copy_of_disk();
        let written = &disk.bytes[place(start).start..place(rig.deposit.0.number - 1).end];
        assert!(written.len() > 100_000 && written.chunks(16).all(|it| seen.insert(it.to_vec())));
    }
}
