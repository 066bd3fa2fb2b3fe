//! A folder of migrations, held to its own tool's convention. No database is looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use petgraph::algo::is_cyclic_directed;
use petgraph::graph::DiGraph;
use probehost_core::{pattern, words};
use serde_json::Value;

use crate::watch::project::check::{CheckResult, Status};
use crate::watch::project::tree::Tree;

struct Folder<'a> {
    tree: &'a Tree,
    path: &'a Path,
    /// Relative to it.
    names: Vec<String>,
    problems: Vec<String>,
}

pub(in crate::watch::project) fn examine(tree: &Tree, path: &Path) -> CheckResult {
    let inside = tree
        .files
        .iter()
        .filter_map(|file| Some(file.strip_prefix(path).ok()?.to_string_lossy().into_owned()));
    let names = inside
        .filter(|name| {
            !name
                .rsplit('/')
                .next()
                .is_some_and(|file| file.starts_with('.') || file.ends_with(".md"))
        })
        .collect();
    let mut folder = Folder { tree, path, names, problems: Vec::new() };
    let any = |sign: &regex::Regex| folder.names.iter().any(|name| sign.is_match(name));
    let says = |sign| {
        folder
            .names
            .iter()
            .filter(|name| name.ends_with(".py"))
            .take(20)
            .any(|name| folder.text(name).contains(sign))
    };
    let (tool, count) = if any(pattern!(r"^meta/_journal\.json$")) {
        ("Drizzle", folder.drizzle())
    } else if any(pattern!(r"/migration\.sql$|^migration_lock\.toml$")) {
        ("Prisma", folder.subfolders("migration.sql", false))
    } else if any(pattern!(r"/(?:up|down)\.sql$")) {
        ("Diesel", folder.subfolders("up.sql", true))
    } else if says("down_revision") {
        ("Alembic", folder.alembic())
    } else if says("migrations.Migration") {
        ("Django", folder.django())
    } else if any(pattern!(r"(?:^|/)V[\d._]+__")) {
        ("Flyway", folder.flyway())
    } else if any(pattern!(r"^\d+[_.-].*\w$")) {
        ("numbered files", folder.numbered())
    } else if folder.names == ["__init__.py"] {
        return CheckResult::new(Status::NotApplicable, "there are no migrations yet");
    } else {
        return CheckResult::unverified(format!(
            "{} has no migrations in a convention that is known",
            path.display()
        ));
    };
    CheckResult::unless(
        folder.problems,
        format!("{} ({tool}), by the files alone", words::count(count, "migration")),
    )
}

impl Folder<'_> {
    fn text(&self, name: &str) -> String {
        self.tree.text(self.path.join(name))
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }

    /// From each migration's version and name. Gives how many versions there are.
    fn unique<K: Ord>(&mut self, all: impl IntoIterator<Item = (K, String)>) -> usize {
        let mut versions: BTreeMap<K, BTreeSet<String>> = BTreeMap::new();
        for (version, name) in all {
            versions.entry(version).or_default().insert(name);
        }
        let twins = versions.values().filter(|names| names.len() > 1);
        self.problems.extend(twins.map(|names| {
            format!("{} have the same version", words::list(&Vec::from_iter(names), 5))
        }));
        versions.len()
    }

    /// sqlx, golang-migrate, goose, dbmate, Rails and knex. Gaps are allowed by all of them.
    fn numbered(&mut self) -> usize {
        let (mut all, mut ups, mut downs) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let markers = ["-- +goose Up", "-- migrate:up"]
            .map(|marker| (marker, self.names.iter().any(|name| self.text(name).contains(marker))));
        for name in self.names.iter().filter(|name| !name.contains('/')) {
            let Some(found) = pattern!(r"^(\d+)([_.-].*?)??(\.up|\.down)?\.(\w+)$").captures(name)
            else {
                if name.ends_with(".sql") {
                    self.problems
                        .push(format!("{name} has no version, so it has no place in the order"));
                }
                continue;
            };
            let stem = format!("{}{}", &found[1], found.get(2).map_or("", |title| title.as_str()));
            // knex tells migrations apart by their whole names.
            let version = if ["js", "ts", "cjs", "mjs"].contains(&&found[4]) {
                stem.clone()
            } else {
                found[1].trim_start_matches('0').into()
            };
            match found.get(3).map(|direction| direction.as_str()) {
                Some(".up") => _ = ups.insert(stem.clone()),
                Some(_) => _ = downs.insert(stem.clone()),
                None => {}
            }
            let lacks = markers.iter().filter(|(marker, used)| {
                *used && &found[4] == "sql" && !self.text(name).contains(marker)
            });
            let lacks: Vec<_> =
                lacks.map(|(marker, _)| format!("{name} has no \"{marker}\"")).collect();
            self.problems.extend(lacks);
            all.push((version, stem));
        }
        self.problems.extend(
            downs.difference(&ups).map(|stem| format!("{stem} has a down file and no up file")),
        );
        // A project with no down files at all only goes forward, which is its own choice.
        self.problems.extend(
            ups.difference(&downs)
                .filter(|_| !downs.is_empty())
                .map(|stem| format!("{stem} has no down file, though others have")),
        );
        self.unique(all)
    }

    fn flyway(&mut self) -> usize {
        let (mut versions, mut undone) = (Vec::new(), Vec::new());
        for name in self.names.iter().filter(|name| name.ends_with(".sql")) {
            let file = name.rsplit('/').next().unwrap_or_default();
            let Some(found) = pattern!(r"^([VUB])(\d+(?:[._]\d+)*)__").captures(file) else {
                let is_known = pattern!(r"^(?:R__|before|after)").is_match(file);
                if !is_known {
                    self.problems.push(format!(
                        "{name} is not named like V1__title.sql, so it would be passed over"
                    ));
                }
                continue;
            };
            let mut version: Vec<u128> =
                found[2].split(['.', '_']).map(|part| part.parse().unwrap_or(u128::MAX)).collect();
            while version.pop_if(|last| *last == 0).is_some() {}
            match &found[1] {
                "V" => versions.push((version, name.clone())),
                "U" => undone.push((version, name.clone())),
                _ => {}
            }
        }
        let orphans =
            undone.iter().filter(|(version, _)| versions.iter().all(|(own, _)| own != version));
        self.problems
            .extend(orphans.map(|(_, name)| format!("{name} undoes a version that is not there")));
        self.unique(versions)
    }

    /// Diesel's versions must differ, and it reverts. Prisma goes by the whole name, and only forward.
    fn subfolders(&mut self, needed: &str, is_diesel: bool) -> usize {
        let entries =
            std::fs::read_dir(self.tree.top.join(self.path)).into_iter().flatten().flatten();
        let folders: BTreeSet<_> = entries
            .filter(|entry| entry.path().is_dir())
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect();
        let reverts = is_diesel && self.names.iter().any(|name| name.ends_with("/down.sql"));
        for folder in &folders {
            let files = std::iter::once(needed).chain(reverts.then_some("down.sql"));
            let missing: Vec<_> =
                files.filter(|file| !self.has(&format!("{folder}/{file}"))).collect();
            self.problems.extend(missing.into_iter().map(|file| format!("{folder} has no {file}")));
        }
        let version = |name: &str| {
            if is_diesel {
                name.split('_').next().unwrap_or_default().replace('-', "")
            } else {
                name.into()
            }
        };
        self.unique(folders.into_iter().map(|name| (version(&name), name)))
    }

    fn drizzle(&mut self) -> usize {
        let journal: Value =
            serde_json::from_str(&self.text("meta/_journal.json")).unwrap_or_default();
        let Some(entries) = journal["entries"].as_array() else {
            self.problems.push("meta/_journal.json has no list of entries".into());
            return 0;
        };
        let tag = |entry: &Value| format!("{}.sql", entry["tag"].as_str().unwrap_or_default());
        let listed: BTreeSet<_> = entries.iter().map(tag).collect();
        let present: BTreeSet<_> =
            self.names.iter().filter(|name| name.ends_with(".sql")).cloned().collect();
        self.problems.extend(
            listed
                .difference(&present)
                .map(|name| format!("{name} is in the journal and not there")),
        );
        self.problems.extend(
            present.difference(&listed).map(|name| format!("{name} is not in the journal")),
        );
        let late =
            entries.windows(2).filter(|pair| pair[1]["when"].as_u64() <= pair[0]["when"].as_u64());
        self.problems.extend(late.map(|pair| {
            format!(
                "{} is no newer than the one before it, so it would be passed over",
                tag(&pair[1])
            )
        }));
        self.unique(entries.iter().map(|entry| (entry["idx"].as_u64(), tag(entry))))
    }

    fn alembic(&mut self) -> usize {
        let quoted = |text: &str| {
            Vec::from_iter(
                pattern!(r#"["']([^"']+)["']"#)
                    .captures_iter(text)
                    .map(|found| found[1].to_owned()),
            )
        };
        let (mut steps, mut files) = (BTreeMap::new(), Vec::new());
        for name in self.names.iter().filter(|name| name.ends_with(".py")) {
            let text = self.text(name);
            let value = |sign: &regex::Regex| {
                sign.captures(&text).map(|found| quoted(&found[1])).unwrap_or_default()
            };
            if let [revision] = &value(pattern!(r"(?m)^revision\b[^=\n]*=(.*)"))[..] {
                steps.insert(
                    revision.clone(),
                    value(pattern!(r"(?m)^down_revision\b[^=\n]*=\s*([(\[][^)\]]*|.*)")),
                );
                files.push((revision.clone(), name.clone()));
            }
        }
        let has_branches = self.names.iter().any(|name| {
            pattern!(r#"(?m)^branch_labels\b[^=\n]*=.*["']"#).is_match(&self.text(name))
        });
        self.chain(&steps, has_branches);
        self.unique(files)
    }

    fn django(&mut self) -> usize {
        if !self.has("__init__.py") {
            self.problems.push("there is no __init__.py, so Django would see no migrations".into());
        }
        let app = self
            .tree
            .top
            .join(self.path)
            .parent()
            .and_then(|app| Some(app.file_name()?.to_string_lossy().into_owned()));
        let listed = |text: &str, key: &str| {
            let list = text
                .split_once(key)
                .and_then(|(_, rest)| rest.split(']').next())
                .unwrap_or_default();
            let pairs = pattern!(r#"\(\s*["'](\w+)["'],\s*["'](\w+)["']"#).captures_iter(list);
            Vec::from_iter(
                pairs
                    .filter(|pair| Some(&pair[1]) == app.as_deref() && !pair[2].starts_with("__"))
                    .map(|pair| pair[2].to_owned()),
            )
        };
        let stems = self
            .names
            .iter()
            .filter_map(|name| name.strip_suffix(".py"))
            .filter(|stem| !stem.starts_with('_') && !stem.contains('/'));
        let texts: Vec<_> =
            stems.map(|stem| (stem.to_owned(), self.text(&format!("{stem}.py")))).collect();
        // A squashed migration stands for those that it replaces.
        let squashed: BTreeMap<_, _> = texts
            .iter()
            .flat_map(|(stem, text)| {
                listed(text, "replaces = ").into_iter().map(move |old| (old, stem))
            })
            .collect();
        let current = |name: String| squashed.get(&name).map_or(name, |&new| new.clone());
        let steps = texts.iter().filter(|(stem, _)| !squashed.contains_key(stem));
        let steps: BTreeMap<_, Vec<_>> = steps
            .map(|(stem, text)| {
                (stem.clone(), listed(text, "dependencies = ").into_iter().map(current).collect())
            })
            .collect();
        // An app may have a label other than its folder's name, and then no link is recognised.
        let has_other_label = steps.values().all(Vec::is_empty)
            && texts.iter().any(|(_, text)| pattern!(r#"dependencies = \[\s*\("#).is_match(text));
        self.chain(&steps, has_other_label);
        steps.len()
    }

    /// From each migration and those that it follows.
    fn chain(&mut self, steps: &BTreeMap<String, Vec<String>>, may_branch: bool) {
        let mut edges = Vec::new();
        for (at, (step, parents)) in (0_u32..).zip(steps) {
            for parent in parents {
                match steps.keys().position(|known| known == parent) {
                    Some(from) => edges.push((from as u32, at)),
                    None => {
                        self.problems.push(format!("{step} follows {parent}, which is not there"))
                    }
                }
            }
        }
        if is_cyclic_directed(&DiGraph::<(), ()>::from_edges(edges)) {
            self.problems.push("the migrations follow one another in a circle".into());
        }
        let followed: BTreeSet<_> = steps.values().flatten().collect();
        let heads: Vec<_> = steps.keys().filter(|step| !followed.contains(step)).collect();
        if heads.len() > 1 && !may_branch {
            let heads = words::list(&heads, 5);
            self.problems.push(format!("{heads} are each the latest, and need a merge"));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Component;

    use super::*;
    use crate::platform::Environment;

    /// `files` has a line `== NAME` before each file's text.
    fn examined(files: &str, line_end: &str) -> (Status, String) {
        let (top, folder) = (tempfile::tempdir().unwrap(), Path::new("shop/migrations"));
        for (name, text) in files.split("== ").filter_map(|file| file.split_once('\n')) {
            if Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
                let path = top.path().join(folder).join(name);
                // A name that no file can have is left out.
                let _ = fs::create_dir_all(path.parent().unwrap());
                let _ = fs::write(path, text.replace('\r', "").replace('\n', line_end));
            }
        }
        let result = examine(&Tree::open(top.path(), &Environment::default()).unwrap(), folder);
        (result.status, result.summary)
    }

    #[test]
    fn fuzzed_migrations_get_the_same_verdict_with_either_line_end() {
        let samples = [
            "== 001_a.up.sql\n== 001_a.down.sql\n== 002_b.sql\n-- +goose Up\n",
            "== V1__a.sql\n== V1.1__b.sql\n== U1_1__b.sql\n== R__views.sql\n",
            "== 2026-01-01_a/up.sql\n== 2026-01-01_a/down.sql\n",
            "== 0000_a.sql\n== meta/_journal.json\n{\"entries\": [{\"idx\": 0, \"when\": 1, \"tag\": \"0000_a\"}]}",
            "== a.py\nrevision = 'a'\ndown_revision = None\n== b.py\nrevision = 'b'\ndown_revision = (\n'a',\n)\n",
            "== __init__.py\n== 0001_a.py\nmigrations.Migration\n== 0002_b.py\ndependencies = [\n('shop', '0001_a')]\n",
        ];
        crate::testing::fuzz(&samples, |files| {
            let verdict = examined(files, "\n");
            assert_eq!(examined(files, "\r\n"), verdict);
            verdict.0 == Status::Pass
        });
    }
}
