//! SHDL: one wire to a line, each gate with its truth table.

use super::Fault;
use super::text::{Line, lines};
use super::wires::{Wires, output};
use crate::{Logic, Wire};

const MAX_ARITY: usize = 16;

/// Which bit of a table's index the first listed input is. The file does not say.
#[derive(Clone, Copy, PartialEq)]
pub enum FirstInput {
    LowBit,
    HighBit,
}

pub fn read(text: &str, first_input: FirstInput) -> Result<(Logic, u64), Fault> {
    let (mut logic, mut wires) = (Logic::new(), Wires::new(text));
    let is_input = |line: &Line| line.words().nth(1) == Some("input");
    let inputs = lines(text).filter(is_input).count() as u32;
    let mut inputs = match inputs {
        0 => Vec::new().into_iter(),
        bits => logic.input(hushgate_netlist::Port::plain("in0", bits)).into_iter(),
    };

    let (mut flagged, mut listed, mut gates) = (Vec::new(), None, 0);
    for line in lines(text) {
        let words: Vec<&str> = line.words().collect();
        let (id, value) = match words[..] {
            ["outputs", ref ids @ ..] => {
                let ids = ids.iter().map(|id| wires.get(line, line.parse(id)?));
                listed.get_or_insert_with(Vec::new).extend(ids.collect::<Result<Vec<_>, _>>()?);
                continue;
            }
            [id, "input"] => (id, inputs.next().expect("the inputs were counted")),
            [id, "gate", ref rest @ ..] | [id, "output", "gate", ref rest @ ..] => {
                let (table, mut operands) = read_gate(line, rest, &wires)?;
                if first_input == FirstInput::HighBit {
                    operands.reverse();
                }
                let value = logic.lookup(&table, &operands);
                flagged.extend((words[1] == "output").then_some(value));
                gates += 1;
                (id, value)
            }
            [_, kind, ..] => return Err(line.unknown_gate(kind)),
            _ => return Err(line.fault("the line is truncated")),
        };
        wires.set(line, line.parse(id)?, value)?;
    }
    output(&mut logic, &listed.unwrap_or(flagged));
    Ok((logic, gates))
}

/// The table and the operands in `arity K table [ ... ] inputs [ ... ]`.
fn read_gate(line: Line, words: &[&str], wires: &Wires) -> Result<(Vec<Wire>, Vec<Wire>), Fault> {
    let parts: Vec<&[&str]> = words.split(|word| matches!(*word, "[" | "]")).collect();
    let [["arity", arity, "table"], table, ["inputs"], ids, []] = parts[..] else {
        return Err(line.fault("expected `arity K table [ ... ] inputs [ ... ]`; is it truncated?"));
    };
    let arity: usize = line.parse(arity)?;
    if arity > MAX_ARITY || ids.len() != arity || table.len() != 1 << arity {
        let (entries, inputs) = (table.len(), ids.len());
        let cause = format!("arity {arity} disagrees with {entries} entries and {inputs} inputs");
        return Err(line.fault(cause));
    }
    let table = table.iter().map(|&entry| match entry {
        "0" | "1" => Ok(Wire::constant(entry == "1")),
        _ => Err(line.fault("a table holds only 0 and 1")),
    });
    let operands = ids.iter().map(|id| wires.get(line, line.parse(id)?));
    Ok((table.collect::<Result<_, _>>()?, operands.collect::<Result<_, _>>()?))
}
