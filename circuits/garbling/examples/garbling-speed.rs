//! Times one netlist, with every input the receiver's so that each AND gate has a whole table.
//! Prints the median processor time to plan, garble and evaluate, the table bytes and the live labels.

use std::{env, error::Error, fs, hint::black_box};

use cpu_time::ThreadTime;
use hushgate_garbling::{Plan, evaluate, garble};

fn median_seconds<T>(mut action: impl FnMut() -> T) -> f64 {
    let timed = |_| {
        let start = ThreadTime::now();
        black_box(action());
        start.elapsed()
    };
    let mut times: Vec<_> = (0..501).map(timed).collect();
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

fn main() -> Result<(), Box<dyn Error>> {
    let netlist = fs::read(env::args_os().nth(1).ok_or("usage: garbling-speed NETLIST")?)?;
    let owners = vec![false; hushgate_netlist::split(&netlist)?.0.inputs.len()];
    let plan = Plan::new(&netlist, &owners)?;
    let (garbled, tokens) = garble(&plan, &[])?;
    let answer: Vec<_> = tokens.iter().map(|&[zero, _, share]| [zero, share]).collect();
    evaluate(&plan, &garbled, &answer)?;
    println!(
        "{} {} {} {} {}",
        median_seconds(|| Plan::new(&netlist, &owners)),
        median_seconds(|| garble(&plan, &[])),
        median_seconds(|| evaluate(&plan, &garbled, &answer)),
        plan.table_bytes(),
        plan.live_labels()
    );
    Ok(())
}
