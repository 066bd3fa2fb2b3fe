//! Whether the links, paths and script names that the Markdown files mention exist.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use probehost_core::{pattern, words};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::watch::project::check::{CheckResult, Status};
use crate::watch::project::tree::Tree;

struct Reader<'a> {
    tree: &'a Tree,
    /// What it names is made by a build, and so need not be there.
    ignored: Gitignore,
    anchors: HashMap<PathBuf, HashSet<String>>,
}

pub(in crate::watch::project) fn references(tree: &Tree, folder: &Path) -> CheckResult {
    let is_page = |file: &&PathBuf| {
        file.starts_with(folder)
            && is_markdown(file)
            && !pattern!(r"(?:^|/)(?:(?i:changelog)|CHANGES|HISTORY|fixtures|testdata)[./]")
                .is_match(&file.to_string_lossy())
    };
    let pages: Vec<_> = tree.files.iter().filter(is_page).collect();
    let mut reader = Reader {
        tree,
        ignored: Gitignore::new(tree.top.join(".gitignore")).0,
        anchors: HashMap::new(),
    };
    let (mut problems, mut checked) = (Vec::new(), 0);
    for page in &pages {
        let text = match tree.require(page) {
            Ok(source) => source,
            Err(error) => return CheckResult::unverified(error),
        };
        for (event, range) in
            Parser::new_ext(text.text(), Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES)
                .into_offset_iter()
                .scan(false, in_code_blocks)
                .flatten()
        {
            let mentions = match &event {
                Event::Start(
                    Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. },
                ) if *link_type != pulldown_cmark::LinkType::Email => Vec::from_iter(
                    reader.link(page, dest_url).map(|is_there| (0, dest_url.to_string(), is_there)),
                ),
                Event::Code(code) => reader.path(page, code).map_or_else(
                    || reader.scripts(page, code),
                    |is_there| vec![(0, code.to_string(), is_there)],
                ),
                Event::Text(code) => reader.scripts(page, code),
                _ => continue,
            };
            checked += mentions.len();
            let missing = mentions.into_iter().filter(|(.., is_there)| !is_there);
            problems.extend(missing.map(|(at, what, _)| {
                text.error_at(
                    range.start + at,
                    format!("{} does not exist", words::line(&what, 120)),
                )
                .to_string()
            }));
        }
    }
    match pages.len() {
        0 => CheckResult::new(Status::NotApplicable, "there are no Markdown files"),
        count => CheckResult::unless(
            problems,
            format!(
                "{} in {}, all there; web links are not followed",
                words::count(checked, "reference"),
                words::count(count, "file")
            ),
        ),
    }
}

type Located<'a> = (Event<'a>, std::ops::Range<usize>);

/// Leaves out text that is not in a block of code.
fn in_code_blocks<'a>(
    inside: &mut bool,
    (event, range): Located<'a>,
) -> Option<Option<Located<'a>>> {
    *inside = matches!(event, Event::Start(Tag::CodeBlock(_)))
        || (*inside && event != Event::End(TagEnd::CodeBlock));
    Some((*inside || !matches!(event, Event::Text(_))).then_some((event, range)))
}

impl Reader<'_> {
    /// `None` for what cannot be checked from the files.
    fn link(&mut self, page: &Path, link: &str) -> Option<bool> {
        let is_elsewhere_or_a_template =
            pattern!(r"^(?:[a-zA-Z][\w+.-]*:|//)|[{<$]").is_match(link);
        if is_elsewhere_or_a_template {
            return None;
        }
        let link = percent_encoding::percent_decode_str(link).decode_utf8_lossy();
        let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
        let target = match file.split('?').next()? {
            "" => page.into(),
            file => file.strip_prefix('/').map_or_else(|| page.with_file_name(file), Into::into),
        };
        if !self.tree.has(&target) {
            // A site generator's links leave out the ending.
            return Some(self.tree.has(target.with_added_extension("md")));
        }
        let anchors = self.anchors.entry(target.clone()).or_insert_with(|| {
            if is_markdown(&target) { anchors(&self.tree.text(&target)) } else { HashSet::new() }
        });
        Some(anchor.is_empty() || !is_markdown(&target) || anchors.contains(&anchor.to_lowercase()))
    }

    /// Code counts as a path only if it starts in one of the project's folders, or is a shell script.
    fn path(&self, page: &Path, code: &str) -> Option<bool> {
        let path = pattern!(r"^(?:\./)?((?:[\w.-]+/)+(?:[\w.-]*\.\w+)?)(?::\d+)?$")
            .captures(code)?
            .get(1)?
            .as_str();
        let places = [PathBuf::from(path), page.with_file_name(path)];
        let first = path.split('/').next()?;
        let is_ours = first != ".."
            && [PathBuf::from(first), page.with_file_name(first)]
                .iter()
                .any(|folder| self.tree.top.join(folder).is_dir());
        let is_there = places.iter().any(|place| self.tree.has(place))
            || self.tree.files.iter().any(|file| file.ancestors().any(|part| part.ends_with(path)));
        let is_built =
            self.ignored.matched_path_or_any_parents(path, path.ends_with('/')).is_ignore();
        ((is_there || is_ours || path.ends_with(".sh")) && !is_built).then_some(is_there)
    }

    /// Each script that some commands name, with its offset, and whether it is there.
    fn scripts(&self, page: &Path, code: &str) -> Vec<(usize, String, bool)> {
        let command = pattern!(
            r"(?m)(?:^|&& )[$> ]*(?:(?:npm|pnpm|yarn) run (?<script>\w[\w:.-]*)|make (?<target>[a-zA-Z][\w.-]*)(?:\s|$)"
            r"|cargo .*--(?<kind>example|bench) (?<name>[\w-]+)|(?:(?:ba)?sh |python3? |node |\./)(?<file>[\w./-]+\.(?:sh|py|m?js))\b)"
        );
        let any = |name: &str, holds: &dyn Fn(&str) -> bool| {
            let mut files = self.tree.files.iter().filter(|file| file.ends_with(name)).peekable();
            files.peek().is_some().then(|| files.any(|file| holds(&self.tree.text(file))))
        };
        let mention = |found: regex::Captures<'_>| {
            let part = |name| found.name(name).map(|part| part.as_str());
            let is_there = if let Some(script) = part("script") {
                any("package.json", &|text| {
                    serde_json::from_str(text).is_ok_and(|package: serde_json::Value| {
                        package["scripts"][script].is_string()
                    })
                })?
            } else if let Some(target) = part("target") {
                any("Makefile", &|text| {
                    text.lines().filter_map(|line| line.split_once(':')).any(|(names, _)| {
                        names.split(' ').any(|name| name == target || name == "%")
                    })
                })?
            } else if let Some(name) = part("name") {
                let named = self
                    .tree
                    .files
                    .iter()
                    .any(|file| file.with_extension("").iter().any(|part| part == name));
                any("Cargo.toml", &|text| named || text.contains(&format!("\"{name}\"")))?
            } else {
                let file = part("file")?.trim_start_matches("./");
                self.path(page, file).or_else(|| {
                    file.ends_with(".sh")
                        .then(|| self.tree.files.iter().any(|own| own.ends_with(file)))
                })?
            };
            Some((
                found.get_match().start(),
                found[0].trim_matches(['$', '>', '&', ' ', '\n']).to_owned(),
                is_there,
            ))
        };
        command.captures_iter(code).filter_map(mention).collect()
    }
}

/// The anchors that GitHub makes of a page's headings, and those that it sets itself.
fn anchors(page: &str) -> HashSet<String> {
    let own = pattern!(r#"\b(?:id|name)=["']([^"']+)|\{#([\w-]+)\}"#).captures_iter(page);
    let mut all: HashSet<_> = own
        .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().to_lowercase()))
        .collect();
    let mut heading = None::<String>;
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
            Event::Text(text) | Event::Code(text) => {
                heading.iter_mut().for_each(|heading| heading.push_str(&text))
            }
            Event::End(TagEnd::Heading(_)) => {
                let kept = heading.take().unwrap_or_default().to_lowercase().replace(' ', "-");
                let slug: String =
                    kept.chars().filter(|&c| c.is_alphanumeric() || "-_".contains(c)).collect();
                let mut names =
                    std::iter::once(slug.clone()).chain((1..1000).map(|n| format!("{slug}-{n}")));
                all.extend(names.find(|name| !all.contains(name)));
            }
            _ => {}
        }
    }
    all
}

fn is_markdown(file: &Path) -> bool {
    file.extension().is_some_and(|end| end.eq_ignore_ascii_case("md") || end == "markdown")
}
