//! A job whose last input comes in segments, each answered by its outputs. A segment's hash is
//! noted before it runs, so a row whose output has left can only be given again with the same
//! bytes.

use std::rc::Rc;

use hushgate_link::PublicKey;
use ring::digest;

use crate::{
    function::Function,
    program::{Content, OutputRows, Part},
    work::Pieces,
};

/// What all segments of one stream have in common. It is public.
#[derive(Clone, PartialEq)]
pub struct Shape {
    pub sender: PublicKey,
    pub ports: Vec<usize>,
    pub rows: u64,
}

#[derive(Clone)]
pub struct Stream {
    /// The sender's whole input, without content.
    pub whole: Part,
    /// The rows of every segment but the last.
    pub step: u64,
    /// For each segment: its keyed hash, and the same rows of each of the job's other parts.
    pub given: Vec<([u8; 12], Vec<Content>)>,
    pub running: digest::Context,
    pub evaluated_rows: u64,
    /// Kept as any job's are, since the sender may fail to save what it has read.
    pub outputs: OutputRows,
}

impl Stream {
    pub fn has(&self, Shape { sender, ports, rows }: &Shape) -> bool {
        (&self.whole.owner.key, &self.whole.ports, &self.whole.rows) == (sender, ports, rows)
    }

    pub fn rows_at(&self, first_row: u64) -> u64 {
        self.step.min(self.whole.rows - first_row)
    }

    pub fn note(
        &mut self,
        function: &Function,
        others: &mut [Part],
        hash: [u8; 12],
        running: digest::Context,
    ) {
        let rows = self.rows_at(self.given.len() as u64 * self.step) as usize;
        let cut = |other: &mut Part| match &mut other.content {
            Content::Rows(all) => Content::Rows(
                Rc::make_mut(all).split_front(rows * function.row_bytes(&other.ports)).into(),
            ),
            value => value.clone(),
        };
        self.given.push((hash, others.iter_mut().map(cut).collect()));
        self.running = running;
    }

    pub fn add_outputs(&mut self, outputs: &OutputRows) {
        self.evaluated_rows += self.rows_at(self.evaluated_rows);
        self.outputs.resize_with(outputs.len(), Pieces::default);
        self.outputs.iter_mut().zip(outputs).for_each(|(kept, new)| kept.append(new));
    }
}
