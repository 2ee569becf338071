//! Recovers the logic of a netlist.

use hushgate_netlist::{Error, Gate, GateBlock, Operation, split};

use crate::{Logic, Wire};

impl Logic {
    /// A programming becomes an ordinary input.
    pub fn from_netlist(file: &[u8]) -> Result<Self, Error> {
        let (header, blocks) = split(file)?;
        if u64::from(header.programming_bits()) > 4 * header.gates {
            return Err(Error::Damaged("its programming is longer than its gates can use"));
        }
        let mut logic = Self::new();
        let mut slots: Vec<Wire> =
            header.inputs.iter().flat_map(|port| logic.input(port.clone())).collect();
        let first_output = header.first_output_slot() as usize;
        let programming = slots.split_off(first_output);
        slots.resize(header.slots as usize, Wire::ZERO);

        for bytes in blocks {
            let block = GateBlock::parse(&header, bytes)?;
            let mut bits = &programming[block.first_programming_bit..];
            for gate in block.gates {
                logic.apply(gate, &mut bits, &mut slots);
            }
        }

        let mut wires = &slots[first_output..];
        for port in header.outputs {
            let own;
            (own, wires) = wires.split_at(port.bits as usize);
            logic.output(port, own);
        }
        Ok(logic)
    }

    /// Runs one gate on wires in place of values, taking what it needs from `programming`.
    pub(crate) fn apply(&mut self, gate: Gate, programming: &mut &[Wire], slots: &mut [Wire]) {
        let [first, second, out] = gate.slots();
        let (a, b) = (slots[first], slots[second]);
        let setting;
        (setting, *programming) =
            programming.split_at(gate.operation().programming_bits() as usize);
        slots[out] = match gate.operation() {
            Operation::Xor => self.xor(a, b),
            Operation::And => self.and(a, b),
            Operation::Or => self.or(a, b),
            Operation::AndNot => self.and(a, !b),
            Operation::Not => !a,
            Operation::Select => self.mux(setting[0], a, b),
            Operation::Table => self.lookup(setting, &[b, a]),
            Operation::Swap => {
                slots[first] = self.mux(setting[0], b, a);
                slots[second] = self.mux(setting[0], a, b);
                return;
            }
        };
    }
}
