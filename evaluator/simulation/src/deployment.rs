//! The one image that all tests boot from, and a manifest for it that each may alter.

use std::{
    collections::BTreeMap,
    fs,
    rc::Rc,
    sync::{Arc, LazyLock},
};

use hushgate_compiler::{Logic, Wire, compile};
use hushgate_core::{Evaluator, Platform, Process, plain_placements};
use hushgate_link::{PublicKey, SecretKey};
use hushgate_netlist::Port;
use hushgate_protocol::{
    Hash,
    manifest::{Manifest, SALT_BYTES},
    messages::Provisioning,
    route::JobName,
};
use hushgate_universal::Class;
use serde_json::{Value, json};

use crate::query::{QUERY_ROWS, RESULT_ROWS, query_plan};

const DISK_KEY: [u8; 64] = [7; 64];
pub const STORE_KEY: [u8; 32] = [9; 32];
const PRIVATE_GATES: u32 = 40;

struct Built {
    image: Arc<Vec<u8>>,
    terms: Value,
    hashes: BTreeMap<&'static str, Hash>,
}

fn circuit(
    inputs: &[(&str, u32)],
    body: impl FnOnce(&mut Logic, &[Vec<Wire>]) -> Vec<Wire>,
) -> Logic {
    let mut logic = Logic::new();
    let wires: Vec<_> =
        inputs.iter().map(|&(name, bits)| logic.input(Port::plain(name, bits))).collect();
    let result = body(&mut logic, &wires);
    logic.output(Port::plain("out", result.len() as u32), &result);
    logic
}

fn pairwise(bits: u32, gate: fn(&mut Logic, Wire, Wire) -> Wire) -> Logic {
    circuit(&[("a", bits), ("b", bits)], |logic, it| {
        it[0].iter().zip(&it[1]).map(|(&a, &b)| gate(logic, a, b)).collect()
    })
}

const HEAVY_ROUNDS: usize = 400;

/// What the function "heavy" computes, in some fifty thousand gates.
pub fn heavy_function(a: u64, b: u64) -> u64 {
    (0..HEAVY_ROUNDS).fold(a, |state, _| state.rotate_right(1) ^ state.rotate_right(9) & b)
}

static BUILT: LazyLock<Built> = LazyLock::new(|| {
    let heavy = circuit(&[("a", 64), ("b", 64)], |logic, it| {
        (0..HEAVY_ROUNDS).fold(it[0].clone(), |state, _| {
            let bit = |index: usize| {
                let masked = logic.and(state[(index + 9) % 64], it[1][index]);
                logic.xor(state[(index + 1) % 64], masked)
            };
            (0..64).map(bit).collect()
        })
    });
    let map = circuit(&[("value", 8), ("present", 1)], |logic, it| {
        it[0].iter().map(|&bit| logic.and(bit, it[1][0])).collect()
    });
    let finish = circuit(&[("total", 32)], |_, it| it[0].clone());
    let scratch = tempfile::tempdir().unwrap();
    let (mut files, mut hashes) = (BTreeMap::new(), BTreeMap::new());
    let noised = pairwise(32, Logic::xor);
    let circuits = [
        ("xor", pairwise(128, Logic::xor)),
        ("heavy", heavy),
        ("map", map),
        ("finish", finish),
        ("noised", noised),
    ];
    let circuits = circuits.map(|(name, logic)| (name, compile(&logic).unwrap()));
    for (name, netlist) in circuits.into_iter().chain([("plan", query_plan(QUERY_ROWS))]) {
        let path = scratch.path().join(name);
        fs::write(&path, &netlist).unwrap();
        hashes.insert(name, Hash::of(&netlist));
        files.insert(format!("/app/circuits/{}", hashes[name]), path);
    }
    // A provider's swap: a circuit filed under another's hash.
    files.insert(format!("/app/circuits/{}", Hash::of(b"promised")), scratch.path().join("xor"));
    let path = scratch.path().join("disk.img");
    let verity =
        hushgate_image_writer::write_image(&path, &DISK_KEY, &files, scratch.path()).unwrap();
    let terms = json!({"root_hash": Hash(verity.root_hash), "hash_offset": verity.hash_offset});
    Built { image: Arc::new(fs::read(path).unwrap()), terms, hashes }
});

/// A circuit that is not in the image: the AND of two times 128 bits.
pub fn and_circuit() -> Vec<u8> {
    compile(&pairwise(128, Logic::and)).unwrap()
}

fn class() -> Class {
    Class::new(16, 8, PRIVATE_GATES).unwrap()
}

/// A salted programming for "quote": the AND of its two bytes, or else their XOR.
pub fn and_program(is_and: bool) -> Vec<u8> {
    let logic = pairwise(8, if is_and { Logic::and } else { Logic::xor });
    [hushgate_compiler::universal::programming(&logic, class()).unwrap(), vec![5; SALT_BYTES]]
        .concat()
}

#[derive(Clone)]
pub struct Plan {
    pub keys: BTreeMap<&'static str, SecretKey>,
    pub manifest: Value,
    pub image: Arc<Vec<u8>>,
    pub disk_key: [u8; 64],
    /// The ports of its keepers.
    pub keepers: Vec<u16>,
    /// Starts the evaluator, given the provider's key.
    pub program: fn(PublicKey, Rc<dyn Platform>) -> Box<dyn Process>,
}

impl Plan {
    /// The function "sum" then gives its total XOR 32 random wires.
    pub fn with_noise(self) -> Self {
        let privacy = json!({"epsilon_millionths": 1, "rows_per_person": 1, "errors": []});
        self.with("functions/sum/program/finish/circuit", BUILT.hashes["noised"].to_string())
            .with("functions/sum/policy/privacy", privacy)
    }

    /// The function "sum" then adds its rows up five times over.
    pub fn with_passes(self) -> Self {
        let program = &self.manifest["functions"]["sum"]["program"];
        let body = json!([program["steps"][0], {"set": {"variable": 1, "run": program["finish"]}}]);
        self.with("functions/sum/program/steps", json!([{"repeat": {"times": 5, "steps": body}}]))
    }

    #[allow(clippy::new_without_default, reason = "each has new keys")]
    pub fn new() -> Self {
        let keys = BTreeMap::from(
            ["provider", "alice", "bob", "carol"].map(|name| (name, SecretKey::generate())),
        );
        let port =
            |name, bits: usize, roles: &[&str]| json!({"name": name, "bits": bits, "roles": roles});
        let two_party = |name, bits| {
            json!({
                "program": {"finish": {"circuit": BUILT.hashes[name]}},
                "inputs": [port("a", bits, &["alice"]), port("b", bits, &["bob"])],
                "outputs": [port("out", bits, &["bob"])],
                "max_rows": 100_000,
            })
        };
        let manifest = json!({
            "version": 2,
            "compiler": "test",
            "provider": keys["provider"].public(),
            "parties": {"alice": keys["alice"].public(), "bob": keys["bob"].public(), "carol": keys["carol"].public()},
            "groups": ["customers"],
            "functions": {
                "xor": two_party("xor", 128),
                "heavy": two_party("heavy", 64),
                "sum": {
                    "inputs": [port("value", 8, &["alice", "bob"]), port("present", 1, &["alice", "bob"])],
                    "outputs": [port("out", 32, &["carol"])],
                    "max_rows": 1,
                    "tables": [{"inputs": ["value", "present"], "rows": {"alice": 100_000, "bob": 300}}],
                    "program": {
                        "steps": [{"pass": {
                            "variable": 0,
                            "run": {"circuit": BUILT.hashes["map"], "reads": []},
                            "sums": [{"count": 1, "bits": 8, "total_bits": 32}],
                        }}],
                        "finish": {"circuit": BUILT.hashes["finish"], "reads": [0]},
                    },
                },
                "quote": {
                    "inputs": [
                        port("a", 8, &["customers"]),
                        port("b", 8, &["customers"]),
                        port("programming", 8 * (class().programming_bytes() + SALT_BYTES), &["alice"]),
                    ],
                    "outputs": [port("out", 8, &["customers"])],
                    "max_rows": 100,
                    "program": {"universal": PRIVATE_GATES},
                    "policy": {"secret": {"input": "programming"}},
                },
            },
            "image": BUILT.terms,
            "network": {"packets_per_second": 1000},
            "store": {"bytes": 1 << 20, "memory_bytes": 600_000, "journal_blocks": 8},
            "limits": {},
        });
        Self {
            keys,
            manifest,
            image: BUILT.image.clone(),
            disk_key: DISK_KEY,
            keepers: Vec::new(),
            program: |provider, machine| {
                Box::new(Evaluator::new(provider, machine, plain_placements))
            },
        }
    }

    pub(crate) fn start(&self, machine: impl Platform + 'static) -> Box<dyn Process> {
        (self.program)(self.keys["provider"].public(), Rc::new(machine))
    }

    /// Sets the manifest's field at a path like "limits/links".
    pub fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('/').fold(&mut self.manifest, |table, key| match key.parse::<usize>() {
            Ok(index) => &mut table[index],
            Err(_) => &mut table[key],
        }) = value.into();
        self
    }

    /// Adds the function "query", which runs [`query_plan`] for carol.
    pub fn with_query(self) -> Self {
        let capacities = json!({"alice": QUERY_ROWS[0], "bob": QUERY_ROWS[1]});
        let plan = json!({"file": BUILT.hashes["plan"], "rows": RESULT_ROWS, "working_bytes": 20 << 20, "sql": ""});
        let function = json!({
            "inputs": [{"name": "numbers", "bits": 32, "roles": ["alice", "bob"]}],
            "outputs": [{"name": "result", "bits": 32, "roles": ["carol"]}],
            "max_rows": RESULT_ROWS,
            "tables": [{"inputs": ["numbers"], "rows": capacities}],
            "program": {"plan": plan},
        });
        self.with("functions/query", function)
    }

    pub fn with_large_journal(self) -> Self {
        self.with("store/journal_bytes", 64 << 20).with("store/journal_blocks", 64)
    }

    /// Few ticks, for tests that let minutes pass.
    pub fn slow(self) -> Self {
        self.with("network/packets_per_second", 100).with("store/tick_microseconds", 10_000)
    }

    /// A job, named with the hash of its function's terms.
    pub fn job(&self, function: &str, id: &str) -> JobName {
        let terms = Manifest::parse(&self.manifest_bytes()).unwrap().terms_of(function);
        JobName { terms, ..job(function, id) }
    }

    pub fn manifest_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&self.manifest).unwrap()
    }

    pub fn provisioning(&self) -> Vec<u8> {
        let manifest = &self.manifest_bytes();
        Provisioning { disk_key: &self.disk_key, store_key: &STORE_KEY, manifest }.encode().to_vec()
    }
}

pub fn job(function: &str, id: &str) -> JobName {
    JobName { function: function.into(), id: id.into(), ..JobName::default() }
}
