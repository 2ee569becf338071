//! Recovers the logic of a netlist.

use hushgate_netlist::{Error, GateBlock, Operation, split};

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
                let [first, second, out] = gate.slots();
                let (a, b) = (slots[first], slots[second]);
                let setting;
                (setting, bits) = bits.split_at(gate.operation().programming_bits() as usize);
                slots[out] = match gate.operation() {
                    Operation::Xor => logic.xor(a, b),
                    Operation::And => logic.and(a, b),
                    Operation::Or => logic.or(a, b),
                    Operation::AndNot => logic.and(a, !b),
                    Operation::Not => !a,
                    Operation::Select => logic.mux(setting[0], a, b),
                    Operation::Table => logic.lookup(setting, &[b, a]),
                    Operation::Swap => {
                        slots[first] = logic.mux(setting[0], b, a);
                        slots[second] = logic.mux(setting[0], a, b);
                        continue;
                    }
                };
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
}
