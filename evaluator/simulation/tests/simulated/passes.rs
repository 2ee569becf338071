//! Statistics of several passes in the whole evaluator: their terms, and promises 1 and 9.

use hushgate_probes::memcheck::{leaks_in, secret_bytes, under_valgrind_with};
use hushgate_protocol::{messages::JobState, route::Route};
use serde_json::{Value, json};

use hushgate_simulation::*;

use crate::constant_time::{OPTIONS, secret};

fn plan(change: impl FnOnce(&mut Value)) -> Plan {
    let rows = json!({"alice": 700, "bob": 300});
    let mut plan = Plan::new().with("functions/sum/tables/0/rows", rows).with_passes();
    change(&mut plan.manifest["functions"]["sum"]["program"]);
    plan
}

fn rows(values: &[u8]) -> Vec<u8> {
    values.iter().flat_map(|&value| [value, 1]).collect()
}

/// Bob's rows go by way of the store.
fn run([alice, bob, carol]: &mut [Peer; 3], rows: &[u8]) -> Vec<u8> {
    alice.submit("sum", "1", &rows[..1400]).unwrap();
    let receipt = bob.put("rows", &[("value", 8), ("present", 1)], &rows[1400..]).unwrap();
    bob.submit_stored("sum", "1", &receipt).unwrap();
    carol.outputs("sum", "1").unwrap()
}

fn parties(world: &World) -> [Peer; 3] {
    ["alice", "bob", "carol"].map(|name| world.party(name))
}

#[test]
fn the_time_of_several_passes_and_the_hosts_trace_do_not_depend_on_the_rows() {
    let plan = plan(|_| ());
    let traces = [rows(&pattern(1000, 1)), rows(&[255; 1000]), vec![0; 2000]].map(|rows| {
        let world = World::serving(plan.clone());
        let mut parties = parties(&world);
        world.pass_until(seconds(2));
        world.take_calls();
        let sum = rows.iter().step_by(2).map(|&value| u32::from(value)).sum::<u32>();
        assert_eq!(run(&mut parties, &rows), sum.to_le_bytes());
        let hide_offset = |call| if let Call::Read(_) = call { Call::Read(0) } else { call };
        (world.now(), world.take_calls().into_iter().map(hide_offset).collect::<Vec<_>>())
    });
    assert!(traces.iter().all(|trace| *trace == traces[0]));
}

#[test]
fn no_row_and_no_variable_decides_a_branch_or_an_address() {
    under_valgrind_with(&OPTIONS, || {
        let world = World::serving(plan(|_| ()).with("store/tick_microseconds", 10_000));
        let (mut parties, mut output) = (parties(&world), Vec::new());
        assert_eq!(leaks_in(|| output = run(&mut parties, &secret(pattern(2000, 1)))), 0);
        assert!(secret_bytes(&output) >= 2);
    });
}

#[test]
fn an_owner_cannot_change_its_stored_rows_between_two_passes() {
    let plan = plan(|passes| passes["steps"][0]["repeat"]["times"] = json!(20_000));
    for second in [1, 2] {
        let world = World::serving(plan.clone().with("store/tick_microseconds", 50_000));
        let [mut alice, mut bob, mut carol] = parties(&world);
        let receipt = bob.put("rows", &[("value", 8), ("present", 1)], &rows(&[1; 300])).unwrap();
        alice.submit("sum", "1", &rows(&[0; 700])).unwrap();
        let sealed = receipt.seal(&receipt.key(&bob.key)).seal(0, &rows(&[second; 300]));
        let route = Route::PutInput { input: "rows".into(), version: receipt.version };
        // A put is refused while a job has the input, but one that came first lands during the job.
        let request =
            [hushgate_client::head(&route, sealed.len(), false).as_bytes(), &sealed].concat();
        let mut early = world.stream(bob.index);
        std::io::Write::write_all(&mut early, &request).unwrap();
        world.pass(ms(5));
        bob.submit_stored("sum", "1", &receipt).unwrap();
        if second == 1 {
            assert_eq!(carol.status("sum", "1").state, JobState::Running);
            assert_eq!(carol.outputs("sum", "1").unwrap(), 300u32.to_le_bytes());
        } else {
            assert_refused(carol.outputs("sum", "1"), "changed while the job ran");
        }
    }
}

#[test]
fn steps_that_do_not_fit_their_circuits_or_never_end_are_refused() {
    let (body, ports) = ("/steps/0/repeat/steps", "ports are not those");
    for (place, value, cause) in [
        ("/finish/reads".into(), json!([7]), ports),
        ("/finish/reads".into(), json!([0, 1]), ports),
        ("/finish/reads".into(), json!([]), ports),
        (format!("{body}/1/set/run/reads"), json!([1]), ports),
        (format!("{body}/0/pass/run/reads"), json!([0]), ports),
        (format!("{body}/0/pass/sums/0/total_bits"), json!(64), ports),
        (format!("{body}/0/pass/sums/0/total_bits"), json!(12), "could overflow"),
        ("/steps/0/repeat/times".into(), json!(0), "repeats nothing"),
        ("/steps/0/repeat/times".into(), json!(u32::MAX), "steps"),
    ] {
        let plan = plan(|passes| *passes.pointer_mut(&place).unwrap() = value);
        assert_refused(World::unprovisioned(plan.clone(), 0).provision(&plan), cause);
    }
}
