//! Which routines depend on which, directly and at any distance. Pure, and never recursive.

use std::collections::VecDeque;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

/// How many routines' reachability is worked out in one pass.
const WORDS: usize = 16;
const BLOCK: usize = 64 * WORDS;

/// Routines are numbered from 0. Cycles are fine.
pub(super) struct Graph {
    pub(super) dependencies: Vec<Vec<usize>>,
    dependents: Vec<Vec<usize>>,
}

/// How sure it is that one routine needs another.
pub(super) enum Link {
    Stated,
    Guessed,
    /// It was guessed, and the routine has since worked without the other.
    Disproved,
}

/// The stopped routine that cuts another off.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    pub(super) routine: usize,
    pub(super) is_guessed: bool,
}

impl Graph {
    pub(super) fn new(dependencies: Vec<Vec<usize>>) -> Self {
        let mut dependents = vec![Vec::new(); dependencies.len()];
        for (routine, upstream) in dependencies.iter().enumerate() {
            upstream.iter().for_each(|&upstream| dependents[upstream].push(routine));
        }
        Self { dependencies, dependents }
    }

    /// Up to `most` of the routines downstream of one, nearest first.
    pub(super) fn downstream(&self, start: usize, most: usize) -> Vec<usize> {
        let (mut found, mut visited) = (vec![start], 0);
        while let Some(&routine) = found.get(visited).filter(|_| found.len() <= most) {
            for &next in self.dependents[routine].iter().take(2 * most + 1) {
                if found.len() <= most && !found.contains(&next) {
                    found.push(next);
                }
            }
            visited += 1;
        }
        found.split_off(1)
    }

    /// For each routine, the nearest `stopped` one that it is downstream of. `link` is asked about
    /// each step from that one: the routine, the one before it, and the one that stopped.
    pub(super) fn cut_off_by(
        &self,
        stopped: impl Fn(usize) -> bool,
        link: impl Fn(usize, usize, usize) -> Link,
    ) -> Vec<Option<Cause>> {
        let mut causes = vec![None; self.dependents.len()];
        let origins = (0..causes.len()).filter(|&n| stopped(n));
        let mut queue: VecDeque<_> =
            origins.map(|n| (n, Cause { routine: n, is_guessed: false })).collect();
        while let Some((routine, cause)) = queue.pop_front() {
            for &next in &self.dependents[routine] {
                if causes[next].is_some() || stopped(next) {
                    continue;
                }
                let cause = match link(next, routine, cause.routine) {
                    Link::Stated => cause,
                    Link::Guessed => Cause { is_guessed: true, ..cause },
                    Link::Disproved => continue,
                };
                causes[next] = Some(cause);
                queue.push_back((next, cause));
            }
        }
        causes
    }

    /// How many routines are downstream of each.
    ///
    /// A search from each would take minutes on a long chain. Here each cycle becomes one node,
    /// and sets of bits flow up from dependents, a block of routines at a time.
    pub(super) fn downstream_counts(&self) -> Vec<usize> {
        let edges = self.dependents.iter().enumerate();
        let edges =
            edges.flat_map(|(from, all)| all.iter().map(move |&to| (from as u32, to as u32)));
        // In this order, all that depends on a group comes before it.
        let groups: Vec<Vec<usize>> = kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges))
            .into_iter()
            .map(|group| group.into_iter().map(|node| node.index()).collect())
            .filter(|group: &Vec<_>| {
                group.iter().any(|&n| self.dependents[n].len() + self.dependencies[n].len() > 0)
            })
            .collect();
        let mut group_of = vec![0; self.dependents.len()];
        let mut by_bit = Vec::new();
        for (group, members) in groups.iter().enumerate() {
            members.iter().for_each(|&member| group_of[member] = group);
            by_bit.extend(members.iter().map(|_| group));
        }
        let below = |members: &Vec<usize>| {
            members.iter().flat_map(|&n| &self.dependents[n]).map(|&n| group_of[n]).collect()
        };
        let below: Vec<Vec<usize>> = groups.iter().map(below).collect();

        let mut reached = vec![0; groups.len()];
        let mut bits = vec![[0_u64; WORDS]; groups.len()];
        for block in by_bit.chunks(BLOCK) {
            let first = block[0];
            bits[first..].fill([0; WORDS]);
            for (bit, &group) in block.iter().enumerate() {
                bits[group][bit / 64] |= 1 << (bit % 64);
            }
            for group in first..groups.len() {
                let mut all = bits[group];
                for &lower in below[group].iter().filter(|&&lower| lower >= first) {
                    all.iter_mut().zip(&bits[lower]).for_each(|(word, more)| *word |= more);
                }
                bits[group] = all;
                reached[group] += all.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            }
        }

        let mut counts = vec![0; self.dependents.len()];
        for (members, reached) in groups.iter().zip(reached) {
            members.iter().for_each(|&member| counts[member] = reached - 1);
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_chain_longer_than_a_block_is_counted_exactly() {
        let length = 3 * BLOCK + 7;
        let chain =
            Graph::new((0..length).map(|n| n.checked_sub(1).into_iter().collect()).collect());
        assert!(chain.downstream_counts().into_iter().eq((0..length).rev()));
        assert_eq!(chain.downstream(5, 3), [6, 7, 8]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn counts_agree_with_a_search_from_each_routine(
            edges in prop::collection::vec(prop::collection::btree_set(0_usize..30, 0..3), 30),
        ) {
            let without_self = |(n, all): (usize, std::collections::BTreeSet<_>)| all.into_iter().filter(|&d| d != n).collect();
            let graph = Graph::new(edges.into_iter().enumerate().map(without_self).collect());
            let searched: Vec<_> = (0..30).map(|n| graph.downstream(n, 30).len()).collect();
            prop_assert_eq!(graph.downstream_counts(), searched);
        }
    }
}
