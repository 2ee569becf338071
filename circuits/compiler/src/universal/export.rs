//! Writes a universal circuit and its programming as the text that ABY reads.

use hushgate_netlist::Operation;
use hushgate_universal::{Class, Topology};

use super::{Error, programming, prove};
use crate::Logic;
use crate::read::{Format, read};

pub struct AbyFiles {
    /// Public: it depends on the class alone.
    pub circuit: String,
    pub programming: String,
}

/// The text is read back and proved equal to `logic`.
pub fn export(logic: &Logic, class: Class) -> Result<AbyFiles, Error> {
    let files = write(class, &programming(logic, class)?);
    let copy = read(files.circuit.as_bytes(), Some(Format::Uc), Some(files.programming.as_bytes()));
    let copy = copy.map_err(|_| Error::Mismatch)?.logic;
    prove(logic, class, |both, inputs| both.inline(&copy, inputs))?;
    Ok(files)
}

fn write(class: Class, packed: &[u8]) -> AbyFiles {
    let mut bits = packed.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1));
    let (inputs, outputs) = (class.inputs() as usize, class.outputs() as usize);
    let mut wires = Vec::from_iter(0..Topology::slots(class));
    let (mut circuit, mut programming) = (line('C', &wires[..inputs]), String::new());
    let mut next = class.inputs();
    for (gate, _) in Topology::new(class) {
        let [first, second, out] = gate.slots();
        let (a, b) = (wires[first], wires[second]);
        match gate.operation() {
            Operation::Swap => {
                circuit += &line('X', &[a, b, next, next + 1]);
                (wires[first], wires[second], next) = (next, next + 1, next + 2);
            }
            kind @ (Operation::Select | Operation::Table) => {
                circuit += &line(if kind == Operation::Table { 'U' } else { 'Y' }, &[a, b, next]);
                (wires[out], next) = (next, next + 1);
            }
            _copy => {
                wires[out] = a;
                continue;
            }
        }
        let setting = (0..gate.operation().programming_bits()).zip(&mut bits);
        programming += &format!("{}\n", setting.map(|(place, bit)| bit << place).sum::<u8>());
    }
    circuit += &line('O', &wires[inputs..][..outputs]);
    AbyFiles { circuit, programming }
}

fn line(kind: char, wires: &[u32]) -> String {
    let wires: String = wires.iter().map(|wire| format!(" {wire}")).collect();
    format!("{kind}{wires}\n")
}
