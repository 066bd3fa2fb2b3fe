//! A picture of which routines feed which, in columns from left to right.

use std::cmp::Reverse;
use std::collections::HashMap;

use maud::{Markup, html};
use probehost_core::program::HOST;
use probehost_core::routines::{RoutineHealth, Routines};

use super::parts::symbol;

/// More than this cannot be taken in.
const MOST: usize = 24;
const BOX: (usize, usize) = (176, 28);
const STEP: (usize, usize) = (216, 38);

pub(super) fn dependencies(routines: &Routines) -> Markup {
    let linked = |health: &&RoutineHealth| {
        !health.dependencies.is_empty() || health.downstream_impact_count > 0
    };
    let mut all: Vec<_> = routines.values().map(|known| &known.health).filter(linked).collect();
    all.sort_by_key(|health| Reverse((health.status, health.downstream_impact_count)));
    let drawn = with_neighbours(&all, routines);
    let index: HashMap<_, _> =
        drawn.iter().enumerate().map(|(n, health)| (&health.short_id, n)).collect();
    let upstream = |(to, health): (usize, &&RoutineHealth)| {
        health.dependencies.iter().filter_map(|id| Some((*index.get(id)?, to))).collect::<Vec<_>>()
    };
    let edges: Vec<_> = drawn.iter().enumerate().flat_map(upstream).collect();
    let places = places(&drawn, &edges);
    let extent = |axis: fn(&(usize, usize)) -> usize| {
        places.iter().map(axis).max().unwrap_or(0) + axis(&BOX) + 2
    };

    let (width, height) = (extent(|place| place.0), extent(|place| place.1));

    html! { @if !drawn.is_empty() { section {
        h2 { "Dependencies" }
        div.scroll {
            // It may shrink by a third to fit, and scrolls beyond that.
            svg.diagram viewBox={ "0 0 " (width) " " (height) } role="img"
                style={ "max-width:" (width) "px;min-width:" (width * 2 / 3) "px" }
                aria-label="Which routines feed which"
            {
                @for &(from, to) in &edges { path d=(arrow(places[from], places[to])) {} }
                @for (health, (x, y)) in drawn.iter().zip(&places) { g.(health.status) {
                    title { (health.name) ": " (health.status) }
                    rect x=(x) y=(y) width=(BOX.0) height=(BOX.1) rx="6" {}
                    text x=(x + 9) y=(y + 19) { (symbol(health.status)) " " (label(&health.name)) }
                } }
            }
        }
        @if all.len() > drawn.len() {
            p.faint {
                (drawn.len()) " of " (all.len()) " are shown, around the worst. "
                code { (HOST) " routines graph" } " draws them all."
            }
        }
    } } }
}

/// A long name loses its middle, since names that are alike tend to differ at the end.
fn label(name: &str) -> String {
    match &name.chars().collect::<Vec<_>>()[..] {
        all if all.len() > 20 => {
            all[..11].iter().chain(&['…']).chain(&all[all.len() - 8..]).collect()
        }
        _ => name.into(),
    }
}

/// The first routines, each with those next to it, so that none is drawn without a line.
fn with_neighbours<'a>(
    all: &[&'a RoutineHealth],
    routines: &'a Routines,
) -> Vec<&'a RoutineHealth> {
    let mut drawn: Vec<&RoutineHealth> = Vec::new();
    for health in all {
        let ids = std::iter::once(&health.short_id)
            .chain(&health.dependencies)
            .chain(health.downstream_impact.first());
        for next in ids.filter_map(|id| routines.get(id)).take(MOST) {
            if drawn.iter().all(|other| other.short_id != next.health.short_id) {
                drawn.push(&next.health);
            }
        }
        if drawn.len() >= MOST {
            break;
        }
    }
    drawn
}

/// Each box goes to the right of all that it depends on. The members of a cycle share a column.
fn places(drawn: &[&RoutineHealth], edges: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let reach = |n: usize| drawn[n].downstream_impact_count;
    let mut forward: Vec<_> = edges.iter().filter(|&&(from, to)| reach(from) > reach(to)).collect();
    forward.sort_by_key(|&&(from, _)| Reverse(reach(from)));
    let mut columns = vec![0; drawn.len()];
    forward.into_iter().for_each(|&(from, to)| columns[to] = columns[to].max(columns[from] + 1));
    let place = |n: usize| {
        (
            1 + STEP.0 * columns[n],
            1 + STEP.1 * columns[..n].iter().filter(|&&c| c == columns[n]).count(),
        )
    };
    (0..drawn.len()).map(place).collect()
}

fn arrow(from: (usize, usize), to: (usize, usize)) -> String {
    let ((x1, y1), (x2, y2)) = ((from.0 + BOX.0, from.1 + BOX.1 / 2), (to.0, to.1 + BOX.1 / 2));
    format!("M{x1} {y1}C{} {y1} {} {y2} {x2} {y2}m-6 -4l6 4l-6 4", x1 + 22, x2.saturating_sub(22))
}
