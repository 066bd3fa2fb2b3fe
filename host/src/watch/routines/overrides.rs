//! A routine's limits, and `routine_overrides`: settings for routines whose entries have no room for them.

use std::collections::{BTreeMap, HashSet};

use probehost_core::routines::{Routine, RunLimits};
use probehost_core::time::MINUTE;
use probehost_core::words;

use crate::platform::input::{FromNode, InputError, Node};

pub(super) const LIMIT_KEYS: [&str; 4] =
    ["overdue_grace_minutes", "max_run_minutes", "failed_runs_before_alert", "ok_exit_codes"];
const MOST_OVERRIDES: usize = 10_000;

struct ExitCode(u8);

impl FromNode for ExitCode {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        match node.number(0.0..=255.0) {
            Ok(code) if code.fract() == 0.0 => Ok(Self(code as u8)),
            _ => Err(node.expected("exit statuses from 0 to 255", "[24]")),
        }
    }
}

impl FromNode for RunLimits {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        let codes = node.field::<Vec<ExitCode>>("ok_exit_codes")?;
        Ok(Self {
            grace: super::settings::overdue_grace(node)?,
            max_run: node.span("max_run_minutes", MINUTE, 0.01..=5_256_000.0)?,
            failed_runs_before_alert: node.count("failed_runs_before_alert", 1)?,
            ok_exit_codes: codes
                .map(|codes| codes.into_iter().map(|ExitCode(code)| code).collect()),
        })
    }
}

#[derive(Debug)]
struct Override {
    limits: RunLimits,
    depends_on: Option<Vec<String>>,
    name: Option<String>,
    ignore: bool,
}

impl FromNode for Override {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        if !node.is_object() {
            return Err(node.expected("an object", r#"{"max_run_minutes": 120}"#));
        }
        Ok(Self {
            limits: RunLimits::from_node(node)?,
            depends_on: node.field("dependsOn")?,
            name: node.field::<String>("name")?.map(|name| words::line(&name, 200)),
            ignore: node.field("ignore")?.unwrap_or(false),
        })
    }
}

/// By a routine's id or name, in lower case.
#[derive(Debug, Default)]
pub(crate) struct Overrides(BTreeMap<String, Override>);

impl Overrides {
    /// One that is wrong goes into `mistakes`, and does not stop the others.
    pub(super) fn read(top: Node<'_>, mistakes: &mut Vec<InputError>) -> Result<Self, InputError> {
        let mut all = BTreeMap::new();
        let Some(node) = top.get("routine_overrides")? else { return Ok(Self(all)) };
        if !node.is_object() {
            return Err(node
                .expected("an object, by id or name", r#"{"backup": {"max_run_minutes": 120}}"#));
        }
        for entry in node.all_members()? {
            mistakes.extend(
                entry.unknown_keys(&[&LIMIT_KEYS[..], &["dependsOn", "name", "ignore"]].concat()),
            );
            match Override::from_node(entry) {
                Ok(_) if all.len() == MOST_OVERRIDES => {
                    return Err(node.error(format!(
                        "routine_overrides may have at most {MOST_OVERRIDES} entries"
                    )));
                }
                Ok(read) => drop(all.insert(entry.key().trim().to_lowercase(), read)),
                Err(mistake) => mistakes.push(mistake),
            }
        }
        Ok(Self(all))
    }

    pub(super) fn apply(&self, routine: &mut Routine) {
        if self.0.is_empty() {
            return;
        }
        // One for its id has the last word.
        for key in [&routine.name, &routine.id].map(|key| key.to_lowercase()) {
            let Some(Override { limits, depends_on, name, ignore }) = self.0.get(&key) else {
                continue;
            };
            routine.limits = limits.or(&routine.limits);
            routine.depends_on = depends_on.clone().or(routine.depends_on.take());
            if let Some(name) = name {
                let listed = std::mem::replace(&mut routine.name, name.clone());
                routine.listed_name.get_or_insert(listed);
            }
            if *ignore {
                (routine.active, routine.is_done, routine.halt) = (false, true, None);
            }
        }
    }

    /// For a routine that has been renamed since the others were applied, and must keep that name.
    pub(super) fn apply_limits(&self, routine: &mut Routine) {
        let names = (routine.name.clone(), routine.listed_name.clone());
        self.apply(routine);
        (routine.name, routine.listed_name) = names;
    }

    /// A warning for each that is for none of these routines.
    pub(crate) fn unused<'a>(&self, routines: impl Iterator<Item = &'a Routine>) -> Vec<String> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let names = routines.flat_map(|routine| {
            [&routine.id, routine.listed_name.as_ref().unwrap_or(&routine.name)]
        });
        let names = HashSet::<_>::from_iter(names.map(|name| name.to_lowercase()));
        let warn = |key: &String| {
            let near = words::suggestion(key, names.iter().map(String::as_str));
            format!("routine_overrides has \"{}\", which is no routine{near}", words::line(key, 80))
        };
        self.0.keys().filter(|key| !names.contains(*key)).take(10).map(warn).collect()
    }
}
