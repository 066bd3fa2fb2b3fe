//! The health score, from 0 to 100. Pure.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

/// A part of the system that earns a share of the score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    Processes,
    McpServers,
    Disk,
    Network,
    LogWriting,
    VaultAccess,
}

const WEIGHTS: [(Group, f64); 6] = [
    (Group::Processes, 30.0),
    (Group::McpServers, 25.0),
    (Group::Disk, 15.0),
    (Group::Network, 15.0),
    (Group::LogWriting, 10.0),
    (Group::VaultAccess, 5.0),
];

/// From each check's group, and the share of it that works. Groups with no check are left out.
pub fn score(checks: &[(Group, f64)]) -> u8 {
    let (mut earned, mut possible) = (0.0, 0.0);
    for (group, weight) in WEIGHTS {
        let shares: Vec<_> =
            checks.iter().filter(|(own, _)| *own == group).map(|(_, share)| share).collect();
        if !shares.is_empty() {
            earned += weight * shares.iter().copied().sum::<f64>() / shares.len() as f64;
            possible += weight;
        }
    }
    // Rounding never makes a perfect score of one that is not.
    let score = (100.0 * earned / possible).round() as u8;
    if earned < possible { score.min(99) } else { 100 }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Band {
    Critical,
    Degraded,
    Good,
    Excellent,
}

impl Band {
    pub fn of(score: u8) -> Self {
        match score {
            90.. => Self::Excellent,
            80.. => Self::Good,
            50.. => Self::Degraded,
            _ => Self::Critical,
        }
    }

    pub fn light(self) -> &'static str {
        ["🔴", "🟠", "🟡", "🟢"][self as usize]
    }
}

impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["critical", "degraded", "good", "excellent"][*self as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::Group::*;
    use super::*;

    #[test]
    fn a_group_earns_its_share_in_proportion_and_the_rest_are_scaled() {
        let machine = [(Disk, 1.0), (LogWriting, 1.0), (VaultAccess, 1.0)];
        let with = |more: &[(Group, f64)]| score(&[&machine, more].concat());
        assert_eq!(with(&[]), 100);
        assert_eq!(with(&[(Processes, 1.0), (Processes, 0.0)]), 75);
        assert_eq!(with(&[(Processes, 0.0), (McpServers, 0.0), (Network, 0.5)]), 38);
        assert_eq!(with(&[(Network, 0.999)]), 99);
        assert_eq!([49, 50, 79, 80, 89, 90].map(|score| Band::of(score) as u8), [0, 1, 1, 2, 2, 3]);
    }
}
