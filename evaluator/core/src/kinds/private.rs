//! A secret function: a universal circuit, whose last input is the programming.

use hushgate_protocol::manifest::{Port, SALT_BYTES, Signature, kinds::private};
use hushgate_universal::Class;

use super::{
    committed::Committed,
    recipe::{Netlist, Origin, Recipe, check_ports},
    rows::Rows,
};

pub fn recipe(signature: &Signature, terms: &private::Private) -> Recipe {
    let ports = |ports: &[Port]| ports.iter().map(Port::to_netlist).collect::<Vec<_>>();
    let programming = signature.inputs.len() - 1;
    let salted_bytes = signature.inputs[programming].bytes();
    let (inputs, outputs) = (ports(&signature.inputs[..programming]), ports(&signature.outputs));
    let &private::Private { gates, commitment, .. } = terms;
    let universal = move || {
        let netlist = Class::for_ports(&inputs, &outputs, gates)
            .and_then(|class| hushgate_universal::netlist(class, &inputs, &outputs));
        netlist.map(|pieces| Box::new(pieces) as Netlist).map_err(|error| error.to_string())
    };
    Recipe::new([Origin::Made(Box::new(universal))], move |[circuit]| {
        check_ports(salted_bytes == circuit.header.inputs[programming].bytes() + SALT_BYTES)?;
        Ok(Box::new(Committed {
            rows: Box::new(Rows(circuit)),
            input: programming,
            name: "programming",
            commitment,
        }))
    })
}
