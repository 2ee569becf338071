//! ABY's format: a letter, then wire numbers.

use super::Fault;
use super::text::lines;
use super::wires::{Wires, output};
use crate::{Logic, Wire};

pub fn read(text: &str) -> Result<(Logic, u64), Fault> {
    let (mut logic, mut wires) = (Logic::new(), Wires::new(text));
    let (mut ids, mut gates, mut in_latches) = (Vec::new(), 0, false);
    for line in lines(text) {
        let (kind, words) = line.split();
        match kind {
            "DFFs:" => {
                in_latches = true;
                continue;
            }
            "S" | "C" | "O" | "0" | "1" | "X" | "A" | "V" | "I" | "M" => {}
            _ if in_latches => return Err(line.fault(super::LATCH)),
            _ => return Err(line.unknown_gate(kind)),
        }
        line.parse_all(words, &mut ids)?;
        let get = |id| wires.get(line, id);
        let (out, value) = match (kind, &ids[..]) {
            ("S" | "C", _) => {
                wires.input(&mut logic, line, &ids)?;
                continue;
            }
            ("O", _) => {
                output(&mut logic, &wires.get_all(line, &ids)?);
                continue;
            }
            ("0" | "1", &[out]) => {
                wires.set(line, out, Wire::constant(kind == "1"))?;
                continue;
            }
            ("X", &[a, b, out]) => (out, logic.xor(get(a)?, get(b)?)),
            ("A", &[a, b, out]) => (out, logic.and(get(a)?, get(b)?)),
            ("V", &[a, b, out]) => (out, logic.or(get(a)?, get(b)?)),
            ("I", &[a, out]) => (out, !get(a)?),
            ("M", &[a, b, select, out]) => (out, logic.mux(get(select)?, get(b)?, get(a)?)),
            _ => return Err(line.wrong_wire_count(kind, ids.len())),
        };
        wires.set(line, out, value)?;
        gates += 1;
    }
    Ok((logic, gates))
}
