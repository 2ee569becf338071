//! A function, and how a manifest writes one.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::{
    kinds::{
        Kind, fhe::Fhe, one_time::OneTime, passes::Passes, private::Private, query::Query,
        rows::Rows, statistics::Statistics,
    },
    model::Model,
    signature::{Port, Signature},
    study::{Privacy, Study},
};
use crate::Hash;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Function {
    pub signature: Signature,
    pub kind: Kind,
    pub study: Study,
    /// Whether a party may read outputs while it still sends rows, although others give inputs too.
    pub stream: bool,
    pub model: Option<Model>,
}

impl Function {
    /// The function whose jobs carry this one's: itself, unless they take tokens or ciphertexts.
    pub fn carrier(&self) -> Self {
        match self.kind.rules().carrier(&self.signature) {
            Some((signature, circuit)) => Self {
                signature,
                kind: Kind::Rows(Rows { circuit }),
                study: Study::default(),
                stream: false,
                model: None,
            },
            None => self.clone(),
        }
    }

    pub fn is_row_wise(&self) -> bool {
        matches!(self.kind, Kind::Rows(_) | Kind::Private(_))
    }

    /// The memory that must be free before a job starts, beside that for its outputs.
    pub fn working_bytes(&self) -> u64 {
        self.kind.rules().working_bytes()
    }
}

impl Deref for Function {
    type Target = Signature;

    fn deref(&self) -> &Signature {
        &self.signature
    }
}

/// In the file, which of the optional fields are there says what kind a function is. A field that
/// is not used is left out, since a release that does not know a field refuses it.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    circuit: Option<Hash>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    max_rows: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    statistics: Option<Statistics>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    query: Option<Query>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    passes: Option<Passes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    private: Option<Private>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    protection: Option<Protection>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    quorum: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    privacy: Option<Privacy>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<Model>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, tag = "mode", rename_all = "kebab-case")]
enum Protection {
    OneTime,
    Fhe { memory_bytes: u64 },
}

impl TryFrom<Written> for Function {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, &'static str> {
        let Written {
            circuit,
            inputs,
            outputs,
            max_rows,
            statistics,
            query,
            passes,
            private,
            protection,
            quorum,
            privacy,
            stream,
            model,
        } = written;
        let study = Study { quorum, privacy };
        let signature = Signature { inputs, outputs, max_rows };
        if let Some(terms) = passes {
            let has_others = private.is_some() || statistics.is_some() || protection.is_some();
            if has_others || study.privacy.is_some() || query.is_some() != circuit.is_some() {
                return Err(
                    "statistics of several passes cannot be private or protected, and have no privacy",
                );
            }
            let query = query.zip(circuit).map(|(terms, plan)| Query { plan, ..terms });
            return Ok(Self {
                signature,
                kind: Kind::Passes(Passes { query, ..terms }),
                study,
                stream,
                model,
            });
        }
        if let Some(terms) = query {
            let (Some(plan), None, None, None) = (circuit, private, statistics, protection) else {
                return Err("a query needs a plan, and cannot be private, protected or statistics");
            };
            return Ok(Self {
                signature,
                kind: Kind::Query(Query { plan, ..terms }),
                study,
                stream,
                model,
            });
        }
        let kind = match (circuit, private, statistics, protection) {
            (Some(circuit), None, None, None) => Kind::Rows(Rows { circuit }),
            (Some(map), None, Some(terms), None) => Kind::Statistics(Statistics { map, ..terms }),
            (None, Some(terms), None, None) => Kind::Private(terms),
            (Some(circuit), None, None, Some(Protection::OneTime)) => {
                Kind::OneTime(OneTime::Circuit(circuit))
            }
            (None, Some(terms), None, Some(Protection::OneTime)) => {
                Kind::OneTime(OneTime::Private(terms))
            }
            (Some(circuit), None, None, Some(Protection::Fhe { memory_bytes })) => {
                Kind::Fhe(Fhe { circuit, memory_bytes })
            }
            (Some(_), Some(_), ..) | (None, None, ..) => {
                return Err("it needs either a circuit or a private size class");
            }
            (_, _, Some(_), Some(_)) => {
                return Err("a protected function takes one row for each job, and no statistics");
            }
            (_, _, Some(_), None) => return Err("statistics cannot be private"),
            _ => return Err("under FHE everything belongs to one party, so nothing is private"),
        };
        Ok(Self { signature, kind, study, stream, model })
    }
}

impl From<Function> for Written {
    fn from(Function { signature, kind, study, stream, model }: Function) -> Self {
        let Study { quorum, privacy } = study;
        let Signature { inputs, outputs, max_rows } = signature;
        let mut written =
            Self { inputs, outputs, max_rows, quorum, privacy, stream, model, ..Self::default() };
        match kind {
            Kind::Rows(Rows { circuit }) => written.circuit = Some(circuit),
            Kind::Statistics(terms) => {
                (written.circuit, written.statistics) = (Some(terms.map), Some(terms))
            }
            Kind::Query(terms) => {
                (written.circuit, written.query) = (Some(terms.plan), Some(terms))
            }
            Kind::Passes(mut terms) => {
                written.query = terms.query.take();
                (written.circuit, written.passes) =
                    (written.query.as_ref().map(|it| it.plan), Some(terms))
            }
            Kind::Private(terms) => written.private = Some(terms),
            Kind::OneTime(garbled) => {
                written.protection = Some(Protection::OneTime);
                match garbled {
                    OneTime::Circuit(circuit) => written.circuit = Some(circuit),
                    OneTime::Private(terms) => written.private = Some(terms),
                }
            }
            Kind::Fhe(Fhe { circuit, memory_bytes }) => {
                written.circuit = Some(circuit);
                written.protection = Some(Protection::Fhe { memory_bytes });
            }
        }
        written
    }
}
