//! All that is kept for some tenants, in a file that any back end can take: gzipped lines of JSON,
//! with a header and then one for each tenant.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use probehost_core::program::HOST;
use probehost_core::routines::ScrubbedPing;
use probehost_core::state::State;
use probehost_core::time::Time;
use serde::{Deserialize, Serialize};

use super::keys::OPERATORS_KEYS;
use super::{Archived, Document, Part, Store, Upkeep};
use crate::platform::files;
use crate::platform::input::InputError;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    probehost_backup: u32,
    made_at: Time,
}

/// One tenant, as it was at one moment.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Dump {
    /// As [`Backend::store`](super::Backend::store) takes it.
    pub(crate) key: String,
    state: State,
    history: Archived,
    documents: BTreeMap<String, String>,
    pings: Vec<ScrubbedPing>,
}

impl Dump {
    pub(crate) async fn of(store: &dyn Store, key: &str) -> Result<Self> {
        if key == OPERATORS_KEYS {
            return Ok(Self { key: key.into(), documents: documents(store)?, ..Self::default() });
        }
        let (lease, mut state) = store.lease(&Part::Whole, || {}).await?;
        let mut history =
            lease.archived().map_err(|why| anyhow!("its history cannot be read: {why}"))?;
        history.changes.append(&mut state.unsaved.changes);
        history.runs.append(&mut state.unsaved.runs);
        Ok(Self {
            key: key.into(),
            state,
            history,
            documents: documents(store)?,
            pings: waiting_pings(store)?,
        })
    }

    /// Replaces whatever is there.
    pub(crate) async fn restore(self, store: &dyn Store) -> Result<()> {
        let Self {
            mut state,
            history: Archived { changes, totals, runs },
            documents,
            mut pings,
            key,
        } = self;
        // They have no state, and no root to write it to.
        if key == OPERATORS_KEYS {
            return replace_documents(store, &documents);
        }
        let (mut lease, before) = store.lease(&Part::Whole, || {}).await?;
        replace_documents(store, &documents)?;
        // No copy of the state that it replaces may seem to be the newer.
        state.meta.revision = state.meta.revision.max(before.meta.revision);
        (state.unsaved.changes, state.unsaved.runs) = (changes, runs);
        lease.commit(&mut state, Upkeep::StartOver(&totals))?;
        // The next cycle writes them, and says so if it cannot.
        let _ = lease.publish(&state);

        // The tenant's folder may have had them since.
        pings.iter_mut().for_each(|each| each.ping.is_late = true);
        store.take_pings(&mut |_| Ok(()))?;
        if !pings.is_empty() {
            store.add_pings(&pings)?;
        }
        Ok(())
    }
}

fn replace_documents(store: &dyn Store, wanted: &BTreeMap<String, String>) -> Result<()> {
    for (name, content) in wanted {
        store.write(
            Document::named(name).with_context(|| format!("\"{name:.60}\" is no document"))?,
            content,
        )?;
    }
    for name in documents(store)?.keys().filter(|name| !wanted.contains_key(*name)) {
        Document::named(name).map_or(Ok(()), |document| store.remove(document))?;
    }
    Ok(())
}

pub(crate) struct Writer<W: Write>(BufWriter<GzEncoder<W>>);

impl<W: Write> Writer<W> {
    pub(crate) fn new(out: W, now: Time) -> io::Result<Self> {
        let mut writer = Self(BufWriter::new(GzEncoder::new(out, Compression::fast())));
        writer.add_line(&Header { probehost_backup: FORMAT, made_at: now })?;
        Ok(writer)
    }

    pub(crate) fn add(&mut self, dump: &Dump) -> io::Result<()> {
        self.add_line(dump)
    }

    pub(crate) fn finish(self) -> io::Result<W> {
        self.0.into_inner()?.finish()
    }

    fn add_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, value)?;
        writeln!(self.0)
    }
}

/// When it was made, and each tenant. A file that is cut short or damaged ends in an error.
pub(crate) fn read(
    path: &Path,
) -> Result<(Time, impl Iterator<Item = Result<Dump, InputError>>), InputError> {
    let file = File::open(path).map_err(|error| InputError::unreadable(path.display(), &error))?;
    let mut lines = BufReader::new(GzDecoder::new(file)).lines();
    let refuse = |why: &str| InputError::new(path.display(), why);
    let header = lines.next().and_then(|line| serde_json::from_str::<Header>(&line.ok()?).ok());
    let header =
        header.ok_or_else(|| refuse(&format!("it is not a file that `{HOST} backup` made")))?;
    if header.probehost_backup > FORMAT {
        return Err(refuse("it was made by a newer release of probehost"));
    }
    // The parser's own message might quote a key.
    let dump = move |line: io::Result<String>| {
        line.ok()
            .and_then(|line| serde_json::from_str(&line).ok())
            .ok_or_else(|| refuse("it is damaged, or cut short"))
    };
    Ok((header.made_at, lines.map(dump)))
}

/// Whether a restore would overwrite anything.
pub(crate) fn has_anything(store: &dyn Store) -> Result<bool> {
    Ok(store.version().is_some() || !documents(store)?.is_empty())
}

fn documents(store: &dyn Store) -> io::Result<BTreeMap<String, String>> {
    let mut all = BTreeMap::new();
    let mut add = |document: Document<'_>| {
        let content = files::if_present(store.read(document))?.flatten();
        all.extend(content.map(|bytes| (document.name(), String::from_utf8_lossy(&bytes).into())));
        Ok::<_, io::Error>(())
    };
    Document::LASTING.into_iter().try_for_each(&mut add)?;
    for family in Document::FAMILIES {
        store.keys(family)?.iter().try_for_each(|key| add(family(key)))?;
    }
    Ok(all)
}

fn waiting_pings(store: &dyn Store) -> io::Result<Vec<ScrubbedPing>> {
    let mut copy = None;
    // They are forgotten only if this succeeds.
    let taken = store.take_pings(&mut |pings| {
        copy = Some(pings.collect::<io::Result<_>>()?);
        Err(io::ErrorKind::Interrupted.into())
    });
    copy.map_or_else(|| taken.map(|()| Vec::new()), Ok)
}
