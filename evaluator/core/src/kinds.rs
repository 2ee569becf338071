//! The kinds of job that the default evaluator has. A program that is built around the core adds
//! its own, by giving the evaluator a function that falls back on [`recipe`].

mod committed;
mod one_time;
mod passes;
mod private;
mod query;
mod random;
mod recipe;
mod rows;
pub mod statistics;

use hushgate_protocol::manifest::{Function, Kind};
pub use recipe::{Kinds, Netlist, Origin, Recipe, check_ports};
pub(crate) use recipe::{Supplies, path_in_image};

pub fn recipe(function: &Function) -> Result<Recipe, String> {
    match &function.kind {
        Kind::Rows(terms) => Ok(rows::recipe(function, terms)),
        Kind::Statistics(terms) if terms.finisher.is_none() => {
            Ok(statistics::recipe(function, terms, |kind| Box::new(kind)))
        }
        Kind::Query(terms) => Ok(query::recipe(function, terms)),
        Kind::Passes(terms) => Ok(passes::recipe(function, terms)),
        Kind::Private(terms) => Ok(private::recipe(function, terms)),
        Kind::OneTime(_) => Ok(one_time::recipe(function)),
        other => Err(format!(
            "this evaluator was built without the kind {:?}; build the deployment again, and \
             start it from the new host folder",
            other.name()
        )),
    }
}
