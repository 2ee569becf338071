//! Universal circuits as the UC and LUC compilers write them, with their programming files.

use hushgate_netlist::{PROGRAMMING_PORT, Port};

use super::Fault;
use super::text::{Line, lines};
use super::wires::{Wires, output};
use crate::{Logic, Wire};

/// Tells this format from ABY's, whose `X` has three wires.
pub fn has_universal_gates(text: &str) -> bool {
    let first_gate = lines(text).map(Line::split).find(|(kind, _)| !matches!(*kind, "C" | "S"));
    first_gate.is_some_and(|(kind, ids)| matches!((kind, ids.count()), ("U" | "Y", _) | ("X", 4)))
}

pub fn read(text: &str, programming: Option<&str>) -> Result<(Logic, u64), Fault> {
    let (mut logic, mut wires) = (Logic::new(), Wires::new(text));
    let mut ids = Vec::new();
    for line in lines(text).filter(|line| line.split().0 == "C") {
        line.parse_all(line.split().1, &mut ids)?;
        wires.input(&mut logic, line, &ids)?;
    }

    let widths: Vec<usize> = lines(text).filter_map(setting_bits).collect();
    let bits = match programming {
        Some(programming) => read_programming(programming, &widths)
            .map_err(|fault| Fault { in_programming: true, ..fault })?,
        None if widths.is_empty() => Vec::new(),
        None => logic.input(Port::plain(PROGRAMMING_PORT, widths.iter().sum::<usize>() as u32)),
    };

    let mut bits = &bits[..];
    for line in lines(text) {
        let (kind, words) = line.split();
        if !matches!(kind, "C" | "O" | "X" | "Y" | "U") {
            return Err(line.unknown_gate(kind));
        }
        line.parse_all(words.filter(|&word| word != "|"), &mut ids)?;
        let setting;
        (setting, bits) = bits.split_at(setting_bits(line).unwrap_or(0));
        let get = |id| wires.get(line, id);
        match (kind, &ids[..]) {
            ("C", _) => {}
            ("O", _) => output(&mut logic, &wires.get_all(line, &ids)?),
            ("X", &[a, b, first, second]) => {
                let (a, b) = (get(a)?, get(b)?);
                wires.set(line, first, logic.mux(setting[0], b, a))?;
                wires.set(line, second, logic.mux(setting[0], a, b))?;
            }
            ("Y", &[a, b, out]) => wires.set(line, out, logic.mux(setting[0], get(a)?, get(b)?))?,
            ("U", &[a, b, out]) => {
                wires.set(line, out, logic.lookup(setting, &[get(b)?, get(a)?]))?
            }
            _ => return Err(line.wrong_wire_count(kind, ids.len())),
        }
    }
    Ok((logic, widths.len() as u64))
}

fn setting_bits(line: Line) -> Option<usize> {
    match line.split().0 {
        "X" | "Y" => Some(1),
        "U" => Some(4),
        _ => None,
    }
}

/// A line for each gate: a number, or a table's entries in order. It is secret, so errors do not
/// quote it.
fn read_programming(text: &str, widths: &[usize]) -> Result<Vec<Wire>, Fault> {
    let (found, expected) = (lines(text).count(), widths.len());
    if found != expected {
        let cause = format!("the programming has {found} lines, and the circuit {expected} gates");
        return Err(Fault::general(cause));
    }
    let mut bits = Vec::new();
    for (line, &width) in lines(text).zip(widths) {
        let numbers: Option<Vec<u8>> = line.words().map(|word| word.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[value]) if value >> width == 0 => {
                bits.extend((0..width).map(|bit| Wire::constant(value >> bit & 1 == 1)));
            }
            Some(table) if table.len() == width && table.iter().all(|&entry| entry < 2) => {
                bits.extend(table.iter().map(|&entry| Wire::constant(entry == 1)));
            }
            _ => return Err(line.fault(format!("expected a number below {}", 1 << width))),
        }
    }
    Ok(bits)
}
