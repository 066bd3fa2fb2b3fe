//! Finding the subject that a person means by a name.

use probehost_core::state::{State, Subject};
use probehost_core::time::Time;
use probehost_core::words;

use super::Usage;

#[derive(clap::Args)]
pub(super) struct Name {
    /// An id, or a name in any letter case
    #[arg(required = true)]
    pub(super) name: Vec<String>,
}

/// For a command that stamps what it does to a subject.
#[derive(clap::Args)]
pub(super) struct NameAndTime {
    #[command(flatten)]
    pub(super) name: Name,
    /// Use this time in place of the clock's
    #[arg(long, value_name = "RFC3339")]
    pub(super) now: Option<Time>,
}

#[derive(clap::Args)]
pub(super) struct NameAndJson {
    #[command(flatten)]
    pub(super) name: Name,
    /// Print it as JSON
    #[arg(long)]
    pub(super) json: bool,
}

impl Name {
    pub(super) fn find<'a>(&self, state: &'a State) -> Result<Subject<'a>, Usage> {
        let wanted = self.name.join(" ");
        let mut found = state.called(&wanted);
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().map(|each| &each.id).collect();
            return Err(Usage(format!("\"{wanted}\" fits {}; give one", words::list(&ids, 10))));
        }
        found.pop().ok_or_else(|| {
            Usage(match words::nearest(&wanted, state.subjects().map(|each| each.name)) {
                Some(near) => format!("nothing is called \"{wanted}\"; the nearest is \"{near}\""),
                None => "nothing has been checked yet; `host run` comes first".into(),
            })
        })
    }
}
