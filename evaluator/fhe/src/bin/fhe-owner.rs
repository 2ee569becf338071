//! The owner's side, as a filter that the Python package runs. Secrets pass by pipe only.
//!
//! Every command but `keygen` reads the secret key first, and then its input if it has one.

use std::{
    env,
    error::Error,
    io::{self, Read, Write},
    process::ExitCode,
};

use hushgate_fhe::{format, keys::SecretKey};

const USAGE: &str = "usage: fhe-owner keygen | evaluation-key | encrypt BITS | decrypt BITS";

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let output = run(&Vec::from_iter(arguments.iter().map(String::as_str)));
    match output.and_then(|bytes| Ok(io::stdout().write_all(&bytes)?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("{cause}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[&str]) -> Result<Vec<u8>, Box<dyn Error>> {
    if arguments == ["keygen"] {
        return Ok(SecretKey::generate().to_bytes());
    }
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let (key, input) = input.split_at(input.len().min(SecretKey::BYTES));
    let key = SecretKey::parse(key).map_err(|cause| format!("the key is refused: {cause}"))?;
    match arguments {
        ["evaluation-key"] => Ok(key.evaluation_key()),
        ["encrypt", bits] => {
            let bits: usize = bits.parse()?;
            if input.len() != bits.div_ceil(8) {
                return Err("the value or the key has the wrong length".into());
            }
            let wires =
                (0..bits).map(|bit| key.client.encrypt(input[bit / 8] >> (bit % 8) & 1 == 1));
            let body = wires.flat_map(|wire| format::write_wire(&wire));
            Ok(format::VALUE.header(&key.id).into_iter().chain(body).collect())
        }
        ["decrypt", bits] => {
            let wires = format::read_value(input, bits.parse()?, &key.id)
                .map_err(|cause| format!("the output is refused: {cause}"))?;
            let bytes = wires.chunks(8).map(|byte| {
                byte.iter()
                    .rev()
                    .fold(0, |high, wire| high << 1 | u8::from(key.client.decrypt(wire)))
            });
            Ok(bytes.collect())
        }
        _ => Err(USAGE.into()),
    }
}
