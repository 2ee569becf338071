//! Decides how a job becomes a stream, and takes its segments.

use std::time::Duration;

use hushgate_engine::LANES;
use hushgate_protocol::require;
use ring::digest::{Context, SHA256};

use super::{
    book::Ledger,
    entry::Change,
    job::{Seat, Stage, missing},
    stream::{Shape, Stream},
};
use crate::{
    program::{Content, OutputRows, Part},
    reveal::reveal_equality,
    work::Outcome,
};

/// What is noted of one segment, for each part of the job.
const NOTE_BYTES: u64 = 128;
/// A stream begins only with so much time left.
const LEAST_TIME: Duration = Duration::from_secs(600);

impl Ledger {
    /// The hash of the rows before `first_row`, if no segment has been given there yet.
    pub(crate) fn hash_before(&self, seat: &Seat, first_row: u64) -> Option<Context> {
        match self.stage(seat) {
            Some(Stage::Streaming(it)) => {
                (first_row == it.given.len() as u64 * it.step).then(|| it.running.clone())
            }
            _ => (first_row == 0).then(|| Context::new(&SHA256)),
        }
    }

    /// Notes a new segment or recognises a repeat, and gives all parts of its rows. `running` goes
    /// on from [`hash_before`](Self::hash_before). The first segment turns the job into a stream.
    pub(crate) fn take_segment(
        &mut self,
        seat: &Seat,
        shape: &Shape,
        first_row: u64,
        part: Part,
        running: Option<Context>,
    ) -> Outcome<Vec<Part>> {
        seat.check_in_force()?;
        let whole = Part::new(&seat.caller, shape.ports.clone(), shape.rows, Some(shape.rows));
        let has_started = self.jobs.get(&seat.key).is_some_and(|job| !job.is_gathering());
        if first_row == 0 && !has_started && self.lacks(seat, &whole)? {
            self.begin_stream(seat, whole, part.rows)?;
        }
        let (stream, id) = (self.stream(seat, shape)?, &seat.id);
        let (step, reached, index) =
            (stream.step, stream.evaluated_rows, (first_row / stream.step) as usize);
        let is_in_place = first_row.is_multiple_of(step)
            && first_row <= reached
            && part.rows == stream.rows_at(first_row);
        require!(
            is_in_place,
            Conflict,
            "job {id} takes segments of {step} rows, in order, and has reached row {reached}"
        );
        let hash = self.secret_hash(&[&seat.key, &part.hash.0]);
        if let Some(running) = running.filter(|_| index == stream.given.len()) {
            self.change(seat.key, [Change::SegmentGiven(hash, running)]);
        }
        let given = &self.stream(seat, shape)?.given;
        let is_same = given.get(index).is_some_and(|(noted, _)| reveal_equality(noted, &hash));
        require!(
            is_same,
            Conflict,
            "job {id} has other bytes for the segment at row {first_row}; a row is given once"
        );
        let others = self.parts_with(seat, []).into_iter().zip(given[index].1.clone());
        Ok(others.map(|(other, content)| Part { content, ..other }).chain([part]).collect())
    }

    /// Takes a segment's outputs. After the last, the job is like any that has run.
    pub(crate) fn finish_segment(
        &mut self,
        seat: &Seat,
        shape: &Shape,
        first_row: u64,
        outputs: &OutputRows,
    ) -> Outcome {
        if first_row == self.stream(seat, shape)?.evaluated_rows {
            self.change(seat.key, [Change::SegmentRun(outputs.clone())]);
            let stream = self.stream(seat, shape)?;
            if stream.evaluated_rows == stream.whole.rows {
                self.finish(seat.key, Ok(stream.outputs.clone()));
            }
        }
        Ok(())
    }

    fn stream(&self, seat: &Seat, shape: &Shape) -> Outcome<&Stream> {
        match self.stage(seat) {
            Some(Stage::Streaming(stream)) if stream.has(shape) => Ok(stream),
            _ => Err(self.used_up(seat)),
        }
    }

    fn begin_stream(&mut self, seat: &Seat, mut whole: Part, step: u64) -> Outcome {
        let (opening, job, function) =
            (self.opening(seat)?, self.jobs.get(&seat.key), &seat.function);
        let has_time =
            job.is_none_or(|it| it.expires >= self.now() + LEAST_TIME.min(self.keep / 2));
        require!(has_time, Conflict, "the job expires soon; submit the rows whole");
        require!(step >= LANES as u64, Invalid, "a stream's segments have {LANES} rows or more");
        let notes = whole.rows.div_ceil(step) * NOTE_BYTES * function.inputs.len() as u64;
        whole.charge = self.quotas.hold(&seat.caller, notes)?;
        let mut parts = self.parts_with(seat, [whole.clone()]);
        self.add_granted(seat, &mut parts, |_| true);
        require!(
            missing(function, &parts).is_empty()
                && !parts.iter().any(|it| matches!(it.content, Content::Stored(_))),
            Conflict,
            "a stream begins once all other inputs are there, and takes no stored table; submit \
             the rows whole"
        );
        let opener = &job.map_or(seat, |job| &job.opener).caller;
        let room = self.quotas.hold_outputs(opener, function.output_bytes(whole.rows), 0)?;
        let queued = self.completion(seat, self.parts_with(seat, [whole.clone()]))?;
        let (running, (given, evaluated_rows, outputs)) =
            (Context::new(&SHA256), Default::default());
        let stream = Box::new(Stream { whole, step, given, running, evaluated_rows, outputs });
        self.change(seat.key, opening.into_iter().chain([queued, Change::Streaming(stream, room)]));
        Ok(())
    }
}
