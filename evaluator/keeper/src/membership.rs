//! Who is to be in a group. A new keeper first learns. It then takes the vote of one that has gone
//! silent, or gets a vote together with another, so that the number of votes stays odd.

use raft::eraftpb::{
    ConfChangeSingle,
    ConfChangeType::{AddLearnerNode, AddNode, RemoveNode},
    ConfState,
};

pub type Member = u64;

/// `live` are the keepers that the leader hears from, itself included.
pub fn next_change(
    group: &ConfState,
    live: &[Member],
    has_caught_up: impl Fn(Member) -> bool,
) -> Vec<ConfChangeSingle> {
    let is_silent = |it: &&Member| !live.contains(it);
    let mut ready = group.learners.iter().filter(|it| live.contains(it) && has_caught_up(**it));
    let newcomer =
        live.iter().find(|it| !group.voters.contains(it) && !group.learners.contains(it));
    let changes = match (ready.next(), group.voters.iter().find(is_silent), ready.next()) {
        (Some(new), Some(silent), _) => vec![(AddNode, new), (RemoveNode, silent)],
        (Some(first), None, Some(second)) => vec![(AddNode, first), (AddNode, second)],
        _ => {
            let gone = group.learners.iter().find(is_silent).map(|it| (RemoveNode, it));
            Vec::from_iter(newcomer.map(|it| (AddLearnerNode, it)).or(gone))
        }
    };
    let single =
        |(change_type, &node_id)| ConfChangeSingle { change_type, node_id, ..Default::default() };
    changes.into_iter().map(single).collect()
}
