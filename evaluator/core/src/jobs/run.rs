//! A job whose inputs are all there, as the passes that it takes.

use std::rc::Rc;

use hushgate_protocol::manifest::Sum;

use super::{
    Content, Part,
    pass::{Feed, Pass, Sink},
    totals::Totals,
};
use crate::{
    Platform,
    circuit::{Circuit, Function},
    homomorphic,
    pieces::Pieces,
    quota::Charge,
    scheduler::{Budget, Step, Work},
};

/// Gives the packed rows of each output port.
pub type AnyRun = Box<dyn Work<Output = Vec<Pieces>>>;

pub fn begin(
    function: &Rc<Function>,
    parts: Vec<Part>,
    rows: u64,
    platform: &Rc<dyn Platform>,
) -> AnyRun {
    match &function.homomorphic {
        Some(scheme) => Box::new(homomorphic::Run::new(&**scheme, function, parts, platform)),
        None => Box::new(Run::new(function, parts, rows, platform)),
    }
}

struct Run {
    function: Rc<Function>,
    platform: Rc<dyn Platform>,
    pass: Pass,
    /// For statistics: the parts that have not been added yet, and the sum of the others.
    to_add: Vec<Part>,
    totals: Totals,
    _charges: Vec<Rc<Charge>>,
}

impl Run {
    pub fn new(
        function: &Rc<Function>,
        mut parts: Vec<Part>,
        rows: u64,
        platform: &Rc<dyn Platform>,
    ) -> Self {
        let _charges = parts.iter().map(|part| part.charge.clone()).collect();
        let mut totals = Totals::new(sums(function));
        let pass = match &function.finish {
            Some(finish) => next_pass(function, finish, &mut parts, &mut totals, platform),
            None => {
                let circuit = &function.circuit;
                let feed = |part: Part| Feed::new(&circuit.header, &part.ports, part.content);
                Pass::new(
                    circuit,
                    parts.drain(..).map(feed).collect(),
                    rows,
                    output_rows(circuit),
                    platform,
                )
            }
        };
        Self {
            function: function.clone(),
            platform: platform.clone(),
            pass,
            to_add: parts,
            totals,
            _charges,
        }
    }
}

impl Work for Run {
    type Output = Vec<Pieces>;

    fn step(&mut self, budget: &mut Budget) -> Step<Vec<Pieces>> {
        loop {
            match (self.pass.step(budget)?, &self.function.finish) {
                (Some(Sink::Rows(outputs)), _) => return Ok(Some(outputs)),
                (Some(Sink::Sums(more)), Some(finish)) => {
                    self.totals.add(&more);
                    self.pass = next_pass(
                        &self.function,
                        finish,
                        &mut self.to_add,
                        &mut self.totals,
                        &self.platform,
                    );
                }
                _ => return Ok(None),
            }
        }
    }
}

/// Maps and sums one party's rows.
pub fn mapping(
    function: &Function,
    ports: &[usize],
    rows: u64,
    content: Content,
    platform: &Rc<dyn Platform>,
) -> Pass {
    let feed = Feed::new(&function.circuit.header, ports, content);
    Pass::new(
        &function.circuit,
        vec![feed],
        rows,
        Sink::Sums(Totals::new(sums(function))),
        platform,
    )
}

/// Maps the next part that was not summed on arrival, or else finishes.
fn next_pass(
    function: &Function,
    finish: &Rc<Circuit>,
    parts: &mut Vec<Part>,
    totals: &mut Totals,
    platform: &Rc<dyn Platform>,
) -> Pass {
    while let Some(part) = parts.pop() {
        match part.content {
            Content::Summed(more) => totals.add(&more),
            content => return mapping(function, &part.ports, part.rows, content, platform),
        }
    }
    let ports: Vec<_> = (0..finish.header.inputs.len()).collect();
    let feed = Feed::new(&finish.header, &ports, Content::Summed(totals.clone()));
    Pass::new(finish, vec![feed], 1, output_rows(finish), platform)
}

fn sums(function: &Function) -> &[Sum] {
    function.terms.statistics.as_ref().map_or(&[], |statistics| &statistics.sums)
}

fn output_rows(circuit: &Circuit) -> Sink {
    Sink::Rows(circuit.header.outputs.iter().map(|_| Pieces::default()).collect())
}
