//! A provider's manifest. One that passes is booted, and each of its functions gets a job.

use hushgate_protocol::{
    manifest::{Manifest, row_bytes},
    messages::JobState,
    route::Route,
};
use serde_json::Value;

use hushgate_simulation::{Plan, World, job};

/// Larger sizes are valid, and only slow.
const MOST: u64 = 1000;

/// A deployment that boots quickly.
pub fn small_plan() -> Plan {
    let mut plan = Plan::new()
        .with("store/bytes", 40_000)
        .with("functions/xor/max_rows", 300)
        .with("functions/xor/policy/stream", true);
    let functions = plan.manifest["functions"].as_object_mut().unwrap();
    functions.retain(|name, _| ["xor", "sum", "quote"].contains(&name.as_str()));
    plan.with("functions/sum/tables/0/rows", serde_json::json!({"alice": 3, "bob": 2}))
}

pub fn seeds() -> Vec<Vec<u8>> {
    let streamed = small_plan().with("store/circuit_memory_bytes", 0);
    let spelt_out = Manifest::parse(&streamed.manifest_bytes()).unwrap();
    let passes = small_plan().with_passes().manifest_bytes();
    vec![small_plan().manifest_bytes(), serde_json::to_vec(&spelt_out).unwrap(), passes]
}

pub fn run(input: &[u8]) -> bool {
    let Ok(manifest) = Manifest::parse(input) else { return false };
    if manifest
        .functions
        .values()
        .any(|it| it.program.universal.is_some_and(|it| u64::from(it) > MOST))
    {
        return true;
    }
    // Keys and the image are new in each process, so they cannot come from the input.
    let (mut plan, mut terms) = (small_plan(), serde_json::to_value(&manifest).unwrap());
    for field in ["provider", "parties", "image"] {
        terms[field] = plan.manifest[field].clone();
    }
    plan.manifest = terms;
    let world = World::unprovisioned(plan, 0);
    if world.provision(&world.plan).is_err() {
        return false;
    }
    for name in ["alice", "bob"] {
        let mut party = world.party(name);
        for (function, terms) in &manifest.functions {
            let capacity = terms.tables.first().and_then(|table| table.rows.get(name));
            let rows = *capacity.unwrap_or(&terms.max_rows).min(&MOST) as usize;
            let width = row_bytes(terms.inputs.iter().filter(|port| port.has(name)));
            if party.submit(function, "1", &vec![1; rows * width]).is_ok() && name == "bob" {
                let status = Route::JobStatus { job: job(function, "1"), wait_seconds: 1 };
                let status: Value =
                    serde_json::from_slice(&party.ask(status, &[]).unwrap()).unwrap();
                assert_ne!(status["state"], serde_json::json!(JobState::Failed));
            }
        }
    }
    true
}
