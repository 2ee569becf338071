//! Turns a function into the programming of a universal circuit.

mod export;
mod poles;
mod routing;

pub use export::{AbyFiles, export};
use hushgate_universal::{Class, Role, Topology};

use crate::{Logic, Wire};
use poles::Pole;
use routing::Settings;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Class(#[from] hushgate_universal::Error),
    #[error(
        "the function is too large for its class: it needs {needed}, and the class has {class}"
    )]
    TooLarge { needed: Class, class: Class },
    #[error("the universal circuit does not compute the function, which is a bug in Hushgate")]
    Mismatch,
}

/// The smallest class that holds `logic`.
pub fn class_needed(logic: &Logic) -> Result<Class, Error> {
    let gates = u32::try_from(poles::gates_needed(logic)).unwrap_or(u32::MAX);
    Ok(Class::for_ports(logic.inputs(), logic.outputs(), gates)?)
}

/// The packed bits that make the class's circuit compute `logic`, proved to do so. Spare inputs are
/// ignored and spare outputs are zero.
pub fn programming(logic: &Logic, class: Class) -> Result<Vec<u8>, Error> {
    let needed = class_needed(logic)?;
    let sizes = [Class::inputs, Class::gates, Class::outputs];
    if sizes.iter().any(|size| size(needed) > size(class)) {
        return Err(Error::TooLarge { needed, class });
    }
    let mut poles = poles::place(logic, class);
    let settings = Settings::route(class, &mut poles);

    let mut bits = Vec::with_capacity(class.programming_bits() as usize);
    for (_, role) in Topology::new(class) {
        match role {
            Role::Copy => {}
            Role::Table { pole } => {
                let Pole { table, .. } = poles[pole as usize];
                bits.extend((0..4).map(|entry| table >> entry & 1 == 1));
            }
            switch => bits.push(settings.is_set(switch)),
        }
    }

    prove(logic, class, |both, inputs| {
        let wires: Vec<Wire> = bits.iter().copied().map(Wire::constant).collect();
        let (mut unread, mut slots) = (&wires[..], inputs.to_vec());
        slots.resize(Topology::slots(class) as usize, Wire::ZERO);
        Topology::new(class).for_each(|(gate, _)| both.apply(gate, &mut unread, &mut slots));
        slots[inputs.len()..][..class.outputs() as usize].to_vec()
    })?;
    let pack = |eight: &[bool]| eight.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
    Ok(bits.chunks(8).map(pack).collect())
}

/// With its programming folded in, a universal circuit collapses to the very gates of its source.
/// So when both are added to one [`Logic`], equal outputs prove them equal on every input.
fn prove(
    source: &Logic,
    class: Class,
    add_universal: impl FnOnce(&mut Logic, &[Wire]) -> Vec<Wire>,
) -> Result<(), Error> {
    let mut both = Logic::new();
    let inputs = both.input(hushgate_netlist::Port::plain("in0", class.inputs()));
    let mut expected = both.inline(source, &inputs[..source.input_wires().len()]);
    expected.resize(class.outputs() as usize, Wire::ZERO);
    if add_universal(&mut both, &inputs) == expected { Ok(()) } else { Err(Error::Mismatch) }
}

#[cfg(test)]
mod tests {
    use hushgate_netlist::Port;

    use super::*;

    #[test]
    fn the_proof_fails_for_another_function() {
        let mut source = Logic::new();
        let x = source.input(Port::plain("x", 2));
        let both_set = source.and(x[0], x[1]);
        source.output(Port::plain("y", 1), &[both_set]);
        let class = class_needed(&source).unwrap();
        assert_eq!(prove(&source, class, |logic, x| vec![logic.and(x[1], x[0])]), Ok(()));
        let other = prove(&source, class, |logic, x| vec![logic.and(x[0], !x[1])]);
        assert_eq!(other, Err(Error::Mismatch));
    }
}
