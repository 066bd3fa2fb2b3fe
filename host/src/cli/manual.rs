//! `host completions` and `host man`, both made from the commands' own definitions.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use probehost_core::program::HOST;

use super::{Cli, Exit};

/// Ends the first man page.
fn more() -> String {
    format!(
        "The exit status is 0 if the work was done, whatever it found; 1 if part of it failed; 2 for \
bad usage or settings; and 3 if --fail-on matched. `{HOST} exec` and `{HOST} record` pass on the job's.

Under the root, the settings are in brain/integration-health/health-config.json, and each secret in \
secrets/NAME, unless the environment variable NAME is set. `{HOST} init` writes a starter root.

Output is coloured on a terminal unless NO_COLOR is set."
    )
}

#[derive(clap::Args)]
pub(super) struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(super) struct Man {
    /// Write a page for each command in this folder
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub(super) fn completions(Completions { shell }: Completions) -> Result<Exit> {
    super::print(|out| {
        clap_complete::generate(shell, &mut Cli::command(), HOST.as_str(), out);
        Ok(())
    })?;
    Ok(Exit::Done)
}

pub(super) fn man(Man { folder }: Man) -> Result<Exit> {
    let command = Cli::command().disable_help_subcommand(true).after_long_help(more());
    match folder {
        None => super::print(|out| clap_mangen::Man::new(command).render(out))?,
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write in {}", folder.display()))?,
    }
    Ok(Exit::Done)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use clap::Parser as _;
    use clap::error::ErrorKind;
    use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

    use super::*;

    #[test]
    fn every_command_in_the_manual_is_one_that_the_parser_takes() {
        let project = Path::new(env!("CARGO_MANIFEST_DIR"));
        let pages = fs::read_dir(project.join("docs")).unwrap().map(|page| page.unwrap().path());
        let (mut seen, mut faults) = (0, Vec::new());
        for page in pages.chain([project.join("README.md")]) {
            if page.extension().is_none_or(|extension| extension != "md") {
                continue;
            }
            for (words, is_whole) in commands_on(&fs::read_to_string(&page).unwrap()) {
                seen += 1;
                let Err(error) = Cli::try_parse_from(&words) else { continue };
                // In a sentence, a command may lack its arguments, or have placeholders for them.
                let is_unknown = match error.kind() {
                    ErrorKind::InvalidSubcommand => true,
                    ErrorKind::UnknownArgument => error.to_string().contains("argument '-"),
                    _ => false,
                };
                if is_unknown || (is_whole && error.use_stderr()) {
                    faults.push(format!("{}: {}: {error}", page.display(), words.join(" ")));
                }
            }
        }
        assert!(seen > 200 && faults.is_empty(), "of {seen}:\n{}", faults.join("\n"));
    }

    /// The words of each `host` command, and whether it is in a script.
    fn commands_on(page: &str) -> Vec<(Vec<String>, bool)> {
        let (mut found, mut events) = (Vec::new(), Parser::new(page));
        while let Some(event) = events.next() {
            match event {
                Event::Code(code) if code.starts_with("host ") => {
                    let code = code.replace(['[', ']'], "");
                    found.extend(command_in(&code).map(|words| (words, false)));
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(opening)))
                    if &*opening == "sh" =>
                {
                    let texts = events.by_ref().map_while(|event| match event {
                        Event::Text(text) => Some(text),
                        _ => None,
                    });
                    let script = texts.fold(String::new(), |all, text| all + &text);
                    let script = script.replace("\\\n", " ");
                    found.extend(script.lines().filter_map(command_in).map(|words| (words, true)));
                }
                _ => {}
            }
        }
        found
    }

    fn command_in(line: &str) -> Option<Vec<String>> {
        let words = shlex::split(line)?.into_iter().skip_while(|word| word != "host");
        let words =
            Vec::from_iter(words.take_while(|word| !word.starts_with(['|', '&', '>', ';'])));
        (words.len() > 1).then_some(words)
    }
}
