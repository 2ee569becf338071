//! The oldest of Intel's TCB evaluations that counts on each date.
//!
//! Intel goes on signing old verdicts, so fresh collateral can still miss flaws that are known for
//! years. It makes an evaluation its standard one a year after publishing it. Each counts here from
//! the month after that, when the last standard collateral of the one before has expired.

/// The Unix time from which each evaluation is the least.
const LEAST_FROM: [(u64, u32); 4] = [
    (1_744_675_200, 17), // 15 April 2025
    (1_765_756_800, 18), // 15 December 2025
    (1_781_481_600, 19), // 15 June 2026
    (1_789_430_400, 20), // 15 September 2026
];

pub fn least_evaluation(unix_time: u64) -> u32 {
    LEAST_FROM.iter().rfind(|(from, _)| *from <= unix_time).map_or(0, |(_, least)| *least)
}
