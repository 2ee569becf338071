//! A public circuit, applied to each row.

use std::rc::Rc;

use hushgate_protocol::manifest::{Function, Model, Signature, kinds::rows};

use super::{
    committed::Committed,
    recipe::{Origin, Recipe, check_ports},
};
use crate::{
    evaluation::{Circuit, Feed, OutputRows, Pass},
    jobs::{Kind, Part, Run},
};

pub fn recipe(function: &Function, terms: &rows::Rows) -> Recipe {
    let Signature { inputs, outputs, .. } = function.signature.clone();
    let committed = function.model.and_then(|it| it.commitment).zip(Model::parameters(function));
    Recipe::new([Origin::Image(terms.circuit)], move |[circuit]| {
        check_ports(circuit.takes(&inputs) && circuit.gives(&outputs))?;
        let rows: Box<dyn Kind> = Box::new(Rows(circuit));
        Ok(match committed {
            Some((hash, input)) => {
                Box::new(Committed { rows, input, name: "model", commitment: Some(hash) })
            }
            None => rows,
        })
    })
}

pub struct Rows(pub Rc<Circuit>);

impl Kind for Rows {
    fn run(&self, parts: Vec<Part>, rows: u64) -> Run {
        let feed = |part: Part| Feed::new(&self.0.header, &part.ports, part.content);
        let feeds = parts.into_iter().map(feed).collect();
        Box::new(Pass::new(&self.0, feeds, rows, OutputRows::new()))
    }
}
