//! Which host is to have each tenant. Every host works this out from the same facts, and does only
//! its own part.

use std::collections::{BTreeMap, BTreeSet};

/// One tenant: the host that has it now, and those that can see its folder.
pub type Placement<'a, Host> = (Option<Host>, &'a [Host]);

/// Evens out the load, and moves no tenant for a difference of one.
pub fn assign<Host: Copy + Ord>(tenants: &[Placement<'_, Host>]) -> Vec<Option<Host>> {
    let keep =
        |(owner, seen_by): &Placement<'_, Host>| owner.filter(|owner| seen_by.contains(owner));
    let mut owners = Vec::from_iter(tenants.iter().map(keep));
    let mut loads: BTreeMap<Host, usize> = BTreeMap::new();
    owners.iter().flatten().for_each(|&host| *loads.entry(host).or_default() += 1);

    // Those with no host come first, and among them those that few can take.
    let mut order = Vec::from_iter(0..tenants.len());
    order.sort_by_key(|&n| (owners[n].is_some(), tenants[n].1.len()));
    // At first no host gives up so many that it would have to take another's.
    let hosts = BTreeSet::from_iter(tenants.iter().flat_map(|(_, seen_by)| *seen_by));
    let mut keeps = tenants.len().div_ceil(hosts.len().max(1));
    loop {
        let mut has_moved = false;
        for &n in &order {
            let load = |host: &Host| loads.get(host).copied().unwrap_or(0);
            let Some(&idlest) = tenants[n].1.iter().min_by_key(|host| (load(host), **host)) else {
                continue;
            };
            if owners[n].is_none_or(|owner| load(&owner) > keeps.max(load(&idlest) + 1)) {
                if let Some(before) = owners[n].replace(idlest) {
                    *loads.entry(before).or_default() -= 1;
                }
                *loads.entry(idlest).or_default() += 1;
                has_moved = true;
            }
        }
        if !has_moved && keeps == 0 {
            return owners;
        }
        keeps = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_third_host_takes_a_third_and_no_other_tenant_moves() {
        // The first two hosts' tenants come in turns, or in two blocks.
        for block in [1, 45] {
            let before = Vec::from_iter((0..90).map(|n| (Some(n / block % 2), &[0, 1, 2][..])));
            let after = assign(&before);
            let moved = before.iter().zip(&after).filter(|((old, _), new)| old != *new);
            assert_eq!(Vec::from_iter(moved.map(|(_, new)| *new)), [Some(2); 30]);
        }
    }

    #[test]
    fn every_tenant_that_is_seen_gets_a_host_that_sees_it_and_then_stays() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let sights = Vec::from_iter(
                (0..dice.usize(..40)).map(|_| Vec::from_iter((0..4).filter(|_| dice.bool()))),
            );
            let before = Vec::from_iter(
                sights.iter().map(|seen| (dice.bool().then(|| dice.u8(..5)), &seen[..])),
            );
            let after = assign(&before);
            let load = |host| after.iter().filter(|&&owner| owner == Some(host)).count();
            for (owner, seen_by) in after.iter().zip(&sights) {
                assert!(owner.map_or(seen_by.is_empty(), |owner| seen_by.contains(&owner)));
                assert!(
                    seen_by
                        .iter()
                        .all(|&other| owner.is_some_and(|owner| load(owner) <= load(other) + 1))
                );
            }
            let again =
                Vec::from_iter(after.iter().zip(&sights).map(|(&owner, seen)| (owner, &seen[..])));
            assert_eq!(assign(&again), after);
        }
    }
}
