//! Random concurrent writers, readers and deletions, checked against a plain map.

use std::collections::{BTreeMap, VecDeque};
use std::task::Poll;

use hushgate_store::{CHUNK_BYTES, Change, Error, Lifetime, Reader, Store, Writer};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::rig::{OWNER, Rig, chunk, geometry, id, version};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone, Copy)]
struct Version {
    name: &'static str,
    number: u32,
    chunks: u32,
    lifetime: Lifetime,
}

pub struct Workload {
    random: ChaCha8Rng,
    largest: u32,
    /// What the store has acknowledged.
    model: BTreeMap<&'static str, Version>,
    /// What it has not yet: a name, and its new version unless it is deleted.
    changes: VecDeque<(Change, &'static str, Option<Version>)>,
    writers: Vec<(Writer, Version, u32)>,
    readers: Vec<(Reader, Version)>,
    pub acknowledged: u32,
    pub chunks_read: u32,
}

impl Workload {
    pub fn new(seed: u64, largest: u32) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            largest,
            model: BTreeMap::new(),
            changes: VecDeque::new(),
            writers: Vec::new(),
            readers: Vec::new(),
            acknowledged: 0,
            chunks_read: 0,
        }
    }

    /// What happens between two ticks.
    pub fn step(&mut self, store: &mut Store) {
        self.collect_acknowledgements();
        let listed: Vec<_> = store.list(&OWNER).map(|e| (e.id.name(), version(&e.label))).collect();
        assert_eq!(listed, self.model.values().map(|v| (v.name, v.number)).collect::<Vec<_>>());
        self.start_something(store);
        self.write(store);
        self.read(store);
    }

    /// Checks that each name has its acknowledged version, or one that was on its way.
    pub fn check_recovered(&self, rig: &mut Rig) {
        let lasting = |v: &Version| (v.lifetime == Lifetime::Durable).then_some(v.number);
        for name in NAMES {
            let on_their_way = self.changes.iter().filter(|change| change.1 == name);
            let mut allowed: Vec<_> =
                on_their_way.map(|c| c.2.as_ref().and_then(lasting)).collect();
            allowed.push(self.model.get(name).and_then(lasting));
            let found = match rig.get(name) {
                Err(Error::NotFound) => None,
                other => Some(other.unwrap()),
            };
            assert!(allowed.contains(&found), "{name} is {found:?}, not one of {allowed:?}");
        }
    }

    /// Goes on with whatever a restart found.
    pub fn resume(&mut self, store: &Store) {
        (self.changes, self.writers, self.readers) = Default::default();
        let found = NAMES.into_iter().filter_map(|name| {
            let entry = store.find(&id(name))?;
            let (number, chunks, lifetime) = (version(&entry.label), entry.chunks, entry.lifetime);
            Some((name, Version { name, number, chunks, lifetime }))
        });
        self.model = found.collect();
    }

    fn collect_acknowledgements(&mut self) {
        while let Some((change, name, version)) = self.changes.front()
            && let Poll::Ready(outcome) = change.poll()
        {
            outcome.unwrap();
            match version {
                Some(version) => self.model.insert(name, *version),
                None => self.model.remove(name),
            };
            self.changes.pop_front();
            self.acknowledged += 1;
        }
    }

    fn start_something(&mut self, store: &mut Store) {
        let name = NAMES[self.random.random_range(0..NAMES.len())];
        match self.random.random_range(0..100) {
            0..20 if self.writers.len() < 3 => {
                let limit = if self.random.random() { 2 } else { self.largest };
                let (number, chunks) = (self.random.random(), self.random.random_range(0..=limit));
                let durable = self.random.random_bool(0.85);
                let lifetime = if durable { Lifetime::Durable } else { Lifetime::Volatile };
                match store.create(id(name), &u32::to_le_bytes(number), chunks, lifetime) {
                    Ok(new) => {
                        self.writers.push((new, Version { name, number, chunks, lifetime }, 0))
                    }
                    Err(error) => assert!(matches!(error, Error::Full { .. }), "{error}"),
                }
            }
            20..23 => match store.delete(&id(name)) {
                Ok(change) => self.changes.push_back((change, name, None)),
                Err(error) => assert!(error == Error::NotFound && !self.model.contains_key(name)),
            },
            23..43 if self.readers.len() < 4 && self.model.contains_key(name) => {
                self.readers.push((store.reader(&id(name)).unwrap(), self.model[name]));
            }
            43 => drop(self.writers.pop()),
            44 => drop(self.readers.pop()),
            45..47 => {
                if let Some((reader, version)) = self.readers.first_mut() {
                    store.seek(reader, self.random.random_range(0..=version.chunks));
                }
            }
            _ => {}
        }
    }

    fn write(&mut self, store: &mut Store) {
        for (mut writer, version, done) in std::mem::take(&mut self.writers) {
            if done == version.chunks {
                self.changes.push_back((
                    store.commit(writer).unwrap(),
                    version.name,
                    Some(version),
                ));
            } else {
                let taken =
                    store.append(&mut writer, &chunk(version.number, done)).map(Result::unwrap);
                self.writers.push((writer, version, done + u32::from(taken.is_ready())));
            }
        }
    }

    fn read(&mut self, store: &mut Store) {
        self.readers.retain_mut(|(reader, version)| {
            let (index, mut found) = (reader.position(), [0; CHUNK_BYTES]);
            let current = self.model.get(version.name).is_some_and(|v| v.number == version.number);
            match store.read(reader, &mut found) {
                Poll::Pending => assert!(current),
                Poll::Ready(Ok(())) => {
                    assert!(current && found == chunk(version.number, index));
                    self.chunks_read += 1;
                }
                Poll::Ready(Err(Error::Gone)) if !current => return false,
                Poll::Ready(Err(Error::WrongLength(_))) if index == version.chunks => return false,
                Poll::Ready(Err(error)) => panic!("{error}"),
            }
            true
        });
    }
}

#[test]
fn the_store_behaves_as_a_plain_map() {
    for (seed, (chunks, cached)) in
        (0..).zip([(40, 16), (40, 100), (100, 16), (100, 40), (300, 64)])
    {
        let mut rig = Rig::new(geometry(chunks, cached), seed);
        let empty = rig.store.free_chunks();
        let mut workload = Workload::new(seed, chunks as u32 / 3);
        for boot in 0..10 {
            for _ in 0..2003 {
                rig.run(1);
                workload.step(&mut rig.store);
            }
            rig = rig.after_crash(100 * seed + boot + 10);
            workload.check_recovered(&mut rig);
            workload.resume(&rig.store);
        }
        assert!(workload.acknowledged > 300 && workload.chunks_read > 300);
        for name in workload.model.keys() {
            rig.delete(name).unwrap();
        }
        assert_eq!(rig.store.free_chunks(), empty);
    }
}
