//! For the benchmark: the library alone, with its own keys, on one thread. For each line that it
//! reads, it runs a netlist's gates in order and prints the seconds that took.

use std::{env, error::Error, fs, io, time::Instant};

use hushgate_netlist::GateBlock;
use tfhe::boolean::prelude::{ClientKey, ServerKey};

fn main() -> Result<(), Box<dyn Error>> {
    let file = fs::read(env::args_os().nth(1).ok_or("usage: fhe-bare NETLIST")?)?;
    let (header, blocks) = hushgate_netlist::split(&file)?;
    let blocks: Vec<_> =
        blocks.map(|bytes| GateBlock::parse(&header, bytes)).collect::<Result<_, _>>()?;
    let client = ClientKey::new(&hushgate_fhe::format::PARAMETERS);
    let key = ServerKey::new(&client);
    for _ in io::stdin().lines() {
        let inputs = (0..header.first_output_slot()).map(|wire| client.encrypt(wire % 3 == 0));
        let mut slots: Vec<_> = inputs.collect();
        slots.resize(header.slots as usize, key.trivial_encrypt(false));
        let start = Instant::now();
        for gate in blocks.iter().flat_map(|block| &block.gates) {
            let [a, b, out] = gate.slots();
            slots[out] = hushgate_fhe::apply(&key, gate.operation(), &slots[a], &slots[b]);
        }
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
