//! How a job becomes a stream, takes its segments, and finishes or is broken off.

use std::{rc::Rc, time::Duration};

use hushgate_engine::LANES;
use hushgate_link::PublicKey;
use hushgate_protocol::{
    manifest::row_bytes,
    messages::{Code, Refusal},
};
use ring::digest;

use super::{
    Grants, JobKey, Jobs, Part, Seat, Submission,
    job::{self, Job, Stage},
    stream::{Arrived, Shape, Stream},
};
use crate::{
    access::Quotas,
    evaluation::{Content, OutputRows},
    work::Pieces,
};

/// What is noted of one segment, for each part of the job.
const NOTE_BYTES: u64 = 128;

/// A stream begins only with so much time left.
const LEAST_TIME: Duration = Duration::from_secs(600);

impl Jobs {
    /// The hash of the rows before `first_row`, if no segment has been given there yet.
    pub(super) fn hash_before(&self, seat: &Seat, first_row: u64) -> Option<digest::Context> {
        match self.open.get(&seat.key).map(|job| &job.stage) {
            Some(Stage::Streaming(stream)) => (first_row
                == stream.given.len() as u64 * stream.step)
                .then(|| stream.running.clone()),
            _ => (first_row == 0).then(|| digest::Context::new(&digest::SHA256)),
        }
    }

    /// Each key's segments run one at a time, so that nobody can crowd out the others.
    pub(super) fn take_turn(&mut self, key: PublicKey) -> Option<Rc<()>> {
        self.turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = Rc::default();
        self.turns.entry(key).or_insert_with(|| Rc::downgrade(&turn));
        Some(turn).filter(|turn| Rc::weak_count(turn) > 0)
    }

    /// Gives the parts to run for a segment. The first one turns the job into a stream.
    pub(super) fn take_segment(
        &mut self,
        now: Duration,
        (seat, shape): (&Seat, &Shape),
        arrived: Arrived,
        quotas: &mut Quotas,
        grants: &mut Grants,
    ) -> Result<Vec<Part>, Refusal> {
        if arrived.first_row == 0 && self.lacks(seat, &shape.ports, Some(shape.rows))? {
            let (step, needed) = (arrived.part.rows, LEAST_TIME.min(self.keep / 2));
            self.change(now, seat, quotas, |job, quotas| {
                if job.expires < now + needed {
                    return Err(
                        Code::Conflict.because("the job expires soon; submit the rows whole")
                    );
                }
                begin(job, seat, shape, step, quotas, grants)
            })?;
            self.streams.push_back(seat.key);
        }
        self.check_grants(seat.key, grants);
        let hash = self.hash(&[&seat.key, arrived.hash.as_ref()]);
        self.stream_of(seat, shape)?.take(seat, arrived, hash)
    }

    /// Takes a segment's outputs. After the last, the job is like any that has run.
    pub(super) fn finish_segment(
        &mut self,
        now: Duration,
        (seat, shape): (&Seat, &Shape),
        first_row: u64,
        outputs: &OutputRows,
    ) -> Result<(), Refusal> {
        let stream = self.stream_of(seat, shape)?;
        if first_row != stream.evaluated_rows {
            return Ok(());
        }
        stream.evaluated_rows = shape.rows.min(first_row + stream.step);
        stream.outputs.resize_with(outputs.len(), Pieces::default);
        stream.outputs.iter_mut().zip(outputs).for_each(|(kept, new)| kept.append(new));
        if stream.is_finished() {
            let (hash, kept) =
                (stream.running.clone().finish().into(), std::mem::take(&mut stream.outputs));
            let whole = Submission::new(shape.ports.clone(), Some(shape.rows), hash, None);
            let (place, content) = self.record_of(seat, &shape.ports, &whole.fingerprint);
            self.submitted.insert(place, content);
            if let Some(mut job) = self.remove(&seat.key) {
                (job.expires, job.stage) = (now + self.keep, Stage::done(&seat.function, kept));
                self.insert(job);
            }
        }
        Ok(())
    }

    fn stream_of(&mut self, seat: &Seat, shape: &Shape) -> Result<&mut Stream, Refusal> {
        let refusal = self.used_up(seat);
        match self.open.get_mut(&seat.key).map(|job| &mut job.stage) {
            Some(Stage::Streaming(stream)) if stream.shape == *shape => Ok(stream),
            _ => Err(refusal),
        }
    }

    /// Looks at one stream in each round, since its sender may have gone quiet.
    pub(super) fn watch_streams(&mut self, grants: &mut Grants) {
        if let Some(key) = self.streams.pop_front().filter(|&key| self.check_grants(key, grants)) {
            self.streams.push_back(key);
        }
    }

    /// A stream can be held open for long, so it must not outlive a grant that it uses. Says
    /// whether it goes on.
    fn check_grants(&mut self, key: JobKey, grants: &mut Grants) -> bool {
        let Some(Job { stage: Stage::Streaming(stream), .. }) = self.open.get(&key) else {
            return false;
        };
        let mut granted = stream.others.iter().filter(|(_, is_granted)| *is_granted);
        let stands = granted.all(|(part, _)| grants.all().any(|grant| grant.has_given(part)));
        if !stands {
            self.break_off(key, "a grant that it used has ended");
        }
        stands
    }

    /// The job fails. Were it cancelled or expired, its parties would take their inputs for unused.
    pub(super) fn break_off(&mut self, key: JobKey, cause: &str) {
        if let Some(job) = self.remove(&key) {
            let detail = format!(
                "its stream was broken off, as {cause}. Its sender may have read outputs by then, \
                 so count the other inputs as used"
            );
            self.insert(Job {
                stage: Stage::Failed,
                detail,
                expires: job.expires + self.keep,
                ..job
            });
            self.settle(key, 0);
        }
    }
}

/// Nothing changes, and no grant's budget is spent, unless the job becomes a stream.
fn begin(
    job: &mut Job,
    seat: &Seat,
    shape: &Shape,
    step: u64,
    quotas: &mut Quotas,
    grants: &mut Grants,
) -> Result<(), Refusal> {
    let (Stage::Gathering(parts), signature) = (&mut job.stage, &seat.function.signature) else {
        unreachable!("only a job that is gathering lacks inputs");
    };
    if step < LANES as u64 {
        return Err(Code::Invalid.because(format!("a stream's segments have {LANES} rows or more")));
    }
    let notes = shape.rows.div_ceil(step) * NOTE_BYTES * signature.inputs.len() as u64;
    let (given, charge) = (parts.len(), Rc::new(quotas.hold(&seat.caller, notes)?));
    let (role, ports) = (seat.caller.role.clone(), shape.ports.clone());
    let (rows, content) = (shape.rows, Content::Rows(Pieces::default()));
    parts.push(Part { role, ports, rows, batch: Some(rows), content, charge });
    job::add_granted(parts, seat, grants.all());
    let is_at_hand = |part: &Part| matches!(part.content, Content::Value(_) | Content::Rows(_));
    let is_ready = job::missing(&seat.function, parts).is_empty() && parts.iter().all(is_at_hand);
    let own = parts.drain(given..).next().filter(|_| is_ready).ok_or_else(|| {
        Code::Conflict.because(
            "a stream begins once all other inputs are there, and takes no stored table; \
             submit the rows whole",
        )
    })?;

    let output_bytes = rows * row_bytes(&signature.outputs) as u64;
    let room = quotas.hold_outputs(&job.opener.caller, output_bytes, 0)?;
    job.add(own, true, grants)?;
    let Stage::Queued(parts) = &mut job.stage else { unreachable!("no input was missing") };
    let mut others: Vec<_> = parts.drain(..).zip(0..).map(|(it, at)| (it, at > given)).collect();
    let notes = others.remove(given).0.charge;
    job.charges.push(room);
    job.stage = Stage::Streaming(Box::new(Stream {
        shape: shape.clone(),
        step,
        others,
        given: Vec::new(),
        running: digest::Context::new(&digest::SHA256),
        evaluated_rows: 0,
        outputs: Vec::new(),
        _notes: notes,
    }));
    Ok(())
}
