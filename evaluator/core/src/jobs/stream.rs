//! A job whose last input comes in segments, each answered by its outputs. A segment's hash is
//! noted before it runs, so a row whose output has left can only be given again with the same bytes.

use std::rc::Rc;

use hushgate_link::PublicKey;
use hushgate_protocol::{
    manifest::row_bytes,
    messages::{Code, Refusal},
};
use ring::digest;

use super::{Part, Seat};
use crate::{
    access::Charge,
    evaluation::{Content, OutputRows},
    reveal::reveal_equality,
    work::Pieces,
};

/// What all segments of one stream have in common. It is public.
#[derive(Clone, PartialEq)]
pub struct Shape {
    pub sender: PublicKey,
    pub ports: Vec<usize>,
    pub rows: u64,
}

/// A segment whose last byte has arrived.
pub struct Arrived {
    pub first_row: u64,
    pub part: Part,
    pub hash: digest::Digest,
    /// The hash of all rows up to its end, if it was the next one when it began.
    pub running: Option<digest::Context>,
}

pub struct Stream {
    pub shape: Shape,
    /// The rows of every segment but the last.
    pub step: u64,
    /// The job's other parts, each with whether a grant gave it.
    pub others: Vec<(Part, bool)>,
    pub given: Vec<Given>,
    pub running: digest::Context,
    pub evaluated_rows: u64,
    /// Kept as any job's are, since the sender may fail to save what it has read.
    pub outputs: OutputRows,
    pub _notes: Rc<Charge>,
}

pub struct Given {
    hash: [u8; 12],
    /// The same rows of each other part that has rows.
    others: Vec<Pieces>,
}

impl Stream {
    pub fn is_finished(&self) -> bool {
        self.evaluated_rows == self.shape.rows
    }

    /// Notes a new segment or recognises a repeat, and gives all parts of its rows.
    pub fn take(
        &mut self,
        seat: &Seat,
        arrived: Arrived,
        hash: [u8; 12],
    ) -> Result<Vec<Part>, Refusal> {
        let Arrived { first_row, part, running, .. } = arrived;
        let (index, rows) = ((first_row / self.step) as usize, part.rows);
        let is_in_place = first_row.is_multiple_of(self.step)
            && first_row <= self.evaluated_rows
            && rows == self.step.min(self.shape.rows - first_row);
        if !is_in_place {
            return Err(Code::Conflict.because(format!(
                "job {} takes segments of {} rows, in order, and has reached row {}",
                seat.id, self.step, self.evaluated_rows
            )));
        }
        if let Some(running) = running.filter(|_| index == self.given.len()) {
            let inputs = &seat.function.signature.inputs;
            let cut = |(other, _): &mut (Part, bool)| match &mut other.content {
                Content::Rows(all) => {
                    let width = row_bytes(other.ports.iter().map(|&port| &inputs[port]));
                    all.split_front(rows as usize * width)
                }
                _ => Pieces::default(),
            };
            self.given.push(Given { hash, others: self.others.iter_mut().map(cut).collect() });
            self.running = running;
        }
        let given = self.given.get(index).filter(|given| reveal_equality(&given.hash, &hash));
        let given = given.ok_or_else(|| {
            Code::Conflict.because(format!(
                "job {} has other bytes for the segment at row {first_row}; a row is given once",
                seat.id
            ))
        })?;
        let share = |((other, _), rows): (&(Part, bool), &Pieces)| Part {
            role: other.role.clone(),
            ports: other.ports.clone(),
            content: match &other.content {
                Content::Value(value) => Content::Value(value.clone()),
                _ => Content::Rows(rows.clone()),
            },
            charge: other.charge.clone(),
            ..*other
        };
        Ok(self.others.iter().zip(&given.others).map(share).chain([part]).collect())
    }
}
