//! What a user of the store can count on: room, waits and errors.

use std::io;
use std::task::Poll;
use std::time::Duration;

use hushgate_store::{
    BLOCK_BYTES, Block, CHUNK_BYTES, Disk, Error, Geometry, GeometryError, Lifetime, MAX_OBJECTS,
    ObjectId,
};

use crate::rig::{OWNER, Rig, chunk, geometry, id};

#[test]
fn a_store_takes_the_size_it_was_made_for() {
    for chunks in [1, 2, 8, 9, 63, 64, 65, 200] {
        let mut rig = Rig::new(geometry(chunks, 16), 1);
        rig.put("a", 1, chunks as u32).unwrap();
        assert_eq!(rig.after_crash(2).get("a"), Ok(1));
    }
}

#[test]
fn a_full_store_refuses_the_new_version_keeps_the_old_and_can_still_delete() {
    let mut rig = Rig::new(geometry(100, 16), 1);
    let all = rig.store.free_chunks();
    rig.put("a", 1, all).unwrap();
    assert_eq!(rig.put("a", 2, 1), Err(Error::Full { needed: 1, free: 0 }));
    assert_eq!(rig.put("b", 2, u32::MAX), Err(Error::Full { needed: u32::MAX, free: 0 }));
    assert_eq!(rig.after_crash(2).get("a"), Ok(1));
    rig.delete("a").unwrap();
    rig.put("b", 3, all).unwrap();
    let mut rig = rig.after_crash(3);
    assert_eq!((rig.get("a"), rig.get("b")), (Err(Error::NotFound), Ok(3)));
}

#[test]
fn a_small_object_is_durable_within_two_syncs_beside_a_large_upload_into_a_full_store() {
    let geometry = Geometry::new(16 << 20, 2 << 20, Duration::from_millis(1)).unwrap();
    let mut rig = Rig::new(geometry, 1);
    rig.put("filler", 1, rig.store.free_chunks() - 300).unwrap();
    rig.run(geometry.epoch_ticks());
    let mut large = rig.store.create(id("large"), &[], 290, Lifetime::Durable).unwrap();
    while rig.store.append(&mut large, &chunk(0, 0)).is_ready() {}
    let start = rig.ticks;
    let change = rig.upload("small", 2, 2, Lifetime::Durable).unwrap();
    rig.wait(|store| {
        let _ = store.append(&mut large, &chunk(0, 0));
        change.poll()
    })
    .unwrap();
    assert!(rig.ticks - start <= 2 * geometry.sync_ticks());
    assert_eq!(rig.after_crash(2).get("small"), Ok(2));
}

#[test]
fn what_fits_in_the_cache_is_read_without_waiting() {
    for (cached, chunks) in [(1000, 400), (100, 6)] {
        let mut rig = Rig::new(geometry(400, cached), 1);
        rig.put("a", 1, chunks).unwrap();
        for mut rig in [rig.after_crash(2), rig] {
            let start = rig.ticks;
            assert_eq!((rig.get("a"), rig.ticks), (Ok(1), start));
        }
    }
}

#[test]
fn a_large_object_is_read_at_about_one_cache_an_epoch() {
    let mut rig = Rig::new(geometry(8000, 1400), 1);
    rig.put("a", 1, 8000).unwrap();
    rig.run(rig.epoch_ticks() - rig.ticks % rig.epoch_ticks());
    let (mut reader, start) = (rig.store.reader(&id("a")).unwrap(), rig.ticks);
    while reader.position() < 8000 {
        rig.next(&mut reader).unwrap();
        rig.run(1);
    }
    // 8000 / 1400 is 5.7, the queue has a tenth of the cache, and the last epoch counts whole.
    assert!((rig.ticks - start) / rig.epoch_ticks() <= 7);
}

#[test]
fn a_stalled_reader_starves_neither_readers_nor_writers() {
    let mut rig = Rig::new(geometry(300, 32), 1);
    rig.put("a", 1, 100).unwrap();
    let mut stalled = rig.store.reader(&id("a")).unwrap();
    rig.run(3 * rig.epoch_ticks());
    rig.put("b", 2, 100).unwrap();
    rig.put("resident", 3, 2).unwrap();
    assert_eq!(rig.get("b"), Ok(2));
    assert!(rig.next(&mut stalled).unwrap() == chunk(1, 0));
}

#[test]
fn volatile_objects_and_unfinished_versions_give_their_room_back() {
    let mut rig = Rig::new(geometry(100, 16), 1);
    let all = rig.store.free_chunks();
    let writer = rig.store.create(id("a"), &[], 50, Lifetime::Durable).unwrap();
    assert_eq!(rig.store.free_chunks(), all - 51);
    drop(writer);
    rig.run(1);
    assert_eq!(rig.store.free_chunks(), all);

    let change = rig.upload("a", 1, 60, Lifetime::Volatile).unwrap();
    rig.wait(|_| change.poll()).unwrap();
    assert_eq!(rig.get("a"), Ok(1));
    let mut rig = rig.after_crash(2);
    assert_eq!((rig.get("a"), rig.store.free_chunks()), (Err(Error::NotFound), all));
}

#[test]
fn each_owner_lists_only_its_own() {
    let mut rig = Rig::new(geometry(40, 16), 1);
    let longest = "n".repeat(64);
    for (owner, name) in [(0, "z"), (1, &longest[..]), (1, ""), (2, "a")] {
        let id = ObjectId::new([owner; 32], name).unwrap();
        let writer = rig.store.create(id, &[owner; 256], 0, Lifetime::Durable).unwrap();
        let change = rig.store.commit(writer).unwrap();
        rig.wait(|_| change.poll()).unwrap();
    }
    let rig = rig.after_crash(2);
    let listed: Vec<_> = rig.store.list(&OWNER).map(|e| (e.id.name(), &e.label[..])).collect();
    assert_eq!(listed, [("", &[1; 256][..]), (&longest[..], &[1; 256][..])]);
}

#[test]
fn misuse_is_refused_with_its_cause() {
    let mut rig = Rig::new(geometry(5000, 16), 1);
    let store = &mut rig.store;
    assert_eq!(ObjectId::new(OWNER, &"n".repeat(65)), Err(Error::NameTooLong));
    let refusal = store.create(id("a"), &[0; 257], 1, Lifetime::Durable).unwrap_err();
    assert_eq!(refusal, Error::LabelTooLong);
    let short = store.create(id("a"), &[], 1, Lifetime::Durable).unwrap();
    assert_eq!(store.commit(short).unwrap_err(), Error::WrongLength(1));
    let mut empty = || store.create(id("a"), &[], 0, Lifetime::Durable);
    let mut writers: Vec<_> = (0..MAX_OBJECTS).map(|_| empty().unwrap()).collect();
    assert_eq!(empty().unwrap_err(), Error::TooManyObjects);
    assert_eq!(
        store.append(&mut writers[0], &chunk(0, 0)),
        Poll::Ready(Err(Error::WrongLength(0)))
    );

    drop(writers);
    rig.put("a", 1, 5).unwrap();
    let readers: Vec<_> = (0..9).map(|_| rig.store.reader(&id("a"))).collect();
    assert!(readers[7].is_ok() && matches!(readers[8], Err(Error::Busy)));
}

#[test]
fn a_geometry_keeps_to_its_budget_or_names_the_least() {
    let tick = Duration::from_micros(100);
    let large = Geometry::new(300 << 20, 48 << 20, tick).unwrap();
    assert!(large.memory_bytes() <= 48 << 20 && large.cache_bytes() > 44 << 20);
    assert!(large.usable_bytes() >= 300 << 20 && large.sync_ticks() == 2500);
    let Err(GeometryError::Memory(least)) = Geometry::new(1 << 40, 1 << 20, tick) else { panic!() };
    assert!(Geometry::new(1 << 40, least, tick).is_ok());
    assert_eq!(Geometry::new(0, 1 << 20, tick), Err(GeometryError::Size));
    assert_eq!(Geometry::new(1, 1 << 20, Duration::ZERO), Err(GeometryError::Tick));
}

/// Unlike the recording disk, it allocates nothing itself.
struct PlainDisk(Vec<u8>);

impl Disk for PlainDisk {
    fn read(&mut self, offset: u64, block: &mut Block) -> io::Result<()> {
        block.copy_from_slice(&self.0[offset as usize..][..BLOCK_BYTES]);
        Ok(())
    }

    fn write(&mut self, offset: u64, block: &Block) -> io::Result<()> {
        self.0[offset as usize..][..BLOCK_BYTES].copy_from_slice(block);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn ticks_allocate_nothing_while_objects_are_read_and_written() {
    let mut rig = Rig::new(geometry(400, 40), 1);
    rig.put("a", 1, 150).unwrap();
    let mut reader = rig.store.reader(&id("a")).unwrap();
    let mut writer = rig.store.create(id("b"), &[], 200, Lifetime::Durable).unwrap();
    let mut disk = PlainDisk(rig.disk.bytes.clone());
    for _ in 0..3 * rig.epoch_ticks() {
        let _ = rig.store.append(&mut writer, &chunk(2, 0));
        let _ = rig.store.read(&mut reader, &mut [0; CHUNK_BYTES]);
        let counts = allocation_counter::measure(|| rig.store.tick(&mut disk).unwrap());
        assert_eq!(counts.count_total, 0);
    }
    assert!(reader.position() > 30 && rig.store.commit(writer).is_ok());
}
