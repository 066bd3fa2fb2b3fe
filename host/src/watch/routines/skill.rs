//! Skills: finding the one that a routine runs, and teaching it to report its runs.

use std::io;
use std::path::Path;

use probehost_core::size::MIB;

use super::record;
use crate::platform::files::Keep;
use crate::platform::root;
use crate::platform::root::Root;

const FILE: &str = "SKILL.md";

/// A name that is one ordinary path segment.
pub(super) fn is_valid(name: &str) -> bool {
    let allowed = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
    (1..=200).contains(&name.len()) && !name.starts_with('.') && name.chars().all(allowed)
}

/// The skill that a routine's text names: the folder of a `SKILL.md`, or else the word beside
/// "skill", if it has a hyphen or is `known`.
pub(super) fn named_in(content: &str, known: impl Fn(&str) -> bool) -> Option<String> {
    let words: Vec<_> = content
        .split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .collect();
    let by_path = words.iter().find_map(|word| {
        let mut segments = word.rsplit(['/', '\\']);
        segments.next().filter(|file| file.eq_ignore_ascii_case(FILE)).and(segments.next())
    });
    let is_skill = |word: &str| word.eq_ignore_ascii_case("skill");
    let mut beside = words.windows(2).filter_map(|pair| match *pair {
        [name, word] | [word, name] if is_skill(word) => Some(name),
        _ => None,
    });
    let name = by_path.or_else(|| beside.find(|name| name.contains(['-', '_']) || known(name)))?;
    is_valid(name).then(|| name.into())
}

pub(crate) enum Tracking {
    Added { file: String, backup: String },
    AlreadyThere(String),
    NoSuchSkill,
}

/// Adds the step that writes the execution record, unless the skill has one.
pub(super) fn add_tracking(root: &Root, skill: &str) -> io::Result<Tracking> {
    let file = Path::new(skill).join(FILE);
    let Some(skills) = root.confined(root::SKILLS)? else { return Ok(Tracking::NoSuchSkill) };
    let Some((bytes, _)) = skills.read_bytes(&file, 4 * MIB)? else {
        return Ok(Tracking::NoSuchSkill);
    };
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))?;
    let shown = |file: &Path| root.shown(Path::new(root::SKILLS).join(file));
    if ["routine-executions", "last-run.json", "host record"].iter().any(|sign| text.contains(sign))
    {
        return Ok(Tracking::AlreadyThere(shown(&file)));
    }

    let mut backups = (1..)
        .map(|n| file.with_added_extension(if n == 1 { "bak".into() } else { format!("bak{n}") }));
    let backup = backups.find(|name| !skills.exists(name)).expect("the names never run out");
    skills.replace(&backup, Keep::Private, text.as_bytes())?;
    skills.replace(
        &file,
        Keep::Flushed,
        with_step(&text, &root.path(record::path(skill))).as_bytes(),
    )?;
    Ok(Tracking::Added { file: shown(&file), backup: shown(&backup) })
}

fn with_step(skill: &str, record: &Path) -> String {
    let step = format!(
        r#"## Last step: report this run

Whether or not the work succeeded, write `{}`, creating its folder if need be:

```json
{{
  "last_successful_run_at": "<now in UTC, such as 2026-05-21T09:00:00Z>",
  "last_run_status": "ok",
  "last_run_error": null,
  "routine_short_id": "<the id of the routine that started this run>"
}}
```

If anything went wrong, set `last_run_status` to `"failed"` or `"partial"`, say why in `last_run_error`, and leave `last_successful_run_at` as it was.
"#,
        record.display()
    );
    let newline = if skill.contains("\r\n") { "\r\n" } else { "\n" };
    let (before, after) = skill.split_at(closing_summary(skill).unwrap_or(skill.len()));
    let gap = if after.is_empty() { "" } else { newline };
    format!("{}{newline}{newline}{}{gap}{after}", before.trim_end(), step.replace('\n', newline))
}

/// Where the last section starts, if it is the summary. An agent stops once it has given that.
fn closing_summary(skill: &str) -> Option<usize> {
    let (mut offset, mut fenced, mut last) = (0, false, None);
    for line in skill.split_inclusive('\n') {
        fenced ^= line.trim_start().starts_with("```");
        if !fenced && line.starts_with("##") {
            last = line.to_lowercase().contains("summary").then_some(offset);
        }
        offset += line.len();
    }
    last
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_is_found_by_its_path_or_its_name() {
        for (content, skill) in [
            ("Run `/agent/.agents/skills/daily-synthesis/SKILL.md`.", Some("daily-synthesis")),
            ("Run the war-room skill, then post.", Some("war-room")),
            ("Use skill: digest", Some("digest")),
            ("Use your best skill here", None),
            ("See /agent/../SKILL.md", None),
        ] {
            assert_eq!(named_in(content, |name| name == "digest").as_deref(), skill, "{content}");
        }
    }

    #[test]
    fn the_step_goes_before_a_closing_summary_in_the_files_own_line_endings() {
        let edited = with_step(
            "# Skill\r\n## Work\r\nDo it.\r\n## Output summary\r\nSay so.\r\n",
            Path::new("/r"),
        );
        assert!(edited.starts_with("# Skill\r\n## Work\r\nDo it.\r\n\r\n## Last step"));
        assert!(edited.ends_with("as it was.\r\n\r\n## Output summary\r\nSay so.\r\n"));
        assert_eq!(edited.matches('\n').count(), edited.matches("\r\n").count());
    }
}
