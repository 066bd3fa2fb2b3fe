//! The components that one tenant has: the built-in ones, and those dropped into `probes/`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use probehost_core::grant::{Approval, Approvals, Grant, Waiting};
use probehost_core::size::MIB;

use super::Sandbox;
use super::component::{Component, Loaded};
use super::limits::{Fault, Limits};
use super::lister::Lister;
use super::probe::Probe;
use super::routine_check::RoutineCheck;
use crate::platform::input::InputError;
use crate::platform::secrets::SecretName;
use crate::platform::{Context, Work, input, root};

/// A component built from Python is about 18 MiB.
const MAX_SIZE: usize = 64 * MIB;
pub(crate) const MAX_FILES: usize = 200;
/// In front of the name of a file that every tenant has. No file of a tenant's own has a slash in its name.
const SHARED: &str = "the host's probes/";

/// One file in `probes/`.
pub(crate) struct DroppedIn {
    pub(crate) file: String,
    pub(crate) loaded: Result<Loaded, Fault>,
}

impl DroppedIn {
    /// The operator has given it to every tenant.
    pub(crate) fn is_shared(&self) -> bool {
        self.file.starts_with(SHARED)
    }

    /// Where it is, for a message.
    pub(crate) fn place(&self) -> String {
        if self.is_shared() { self.file.clone() } else { format!("{}/{}", root::PROBES, self.file) }
    }
    /// Its own id if it loads. Otherwise the id that it had when it was approved, or its file's.
    pub(crate) fn id(&self, approvals: &Approvals) -> String {
        match &self.loaded {
            Ok(loaded) => loaded.description().id.clone(),
            Err(_) => approvals
                .id_of_file(&self.file)
                .unwrap_or(self.file.trim_end_matches(".wasm"))
                .into(),
        }
    }
}

/// Why a type's probe cannot be used.
pub(crate) enum Unusable {
    NoProbe,
    /// With the file that it is in, if it is a dropped-in one.
    Faulty(Option<String>, Fault),
}

pub(crate) struct Catalog {
    pub(crate) sandbox: Arc<Sandbox>,
    /// By file name. No two that load have the same id.
    pub(crate) dropped_in: Vec<DroppedIn>,
    pub(crate) approvals: Approvals,
    /// What is wrong with the folder, its files or the approvals.
    pub(crate) warnings: Vec<String>,
}

impl Catalog {
    /// Looks in `probes/` as it is now. Without `all`, a file that was never approved is not even
    /// compiled, so that a tenant cannot keep the compiler busy.
    pub(crate) async fn load(
        context: &Context,
        sandbox: &Arc<Sandbox>,
        approvals: Result<Approvals, InputError>,
        shared: Option<&Self>,
        all: bool,
    ) -> Arc<Self> {
        let mut warnings = Vec::new();
        let approvals = approvals.unwrap_or_else(|error| {
            warnings.push(format!("No dropped-in component counts as approved. {error}"));
            Approvals::default()
        });
        let mut names = context.root.names_in(root::PROBES).unwrap_or_else(|error| {
            warnings.push(InputError::unreadable(root::PROBES, &error).to_string());
            Vec::new()
        });
        names.retain(|name| name.to_ascii_lowercase().ends_with(".wasm") && !name.starts_with('.'));
        names.sort();
        if names.len() > MAX_FILES {
            warnings
                .push(format!("Only the first {MAX_FILES} files in {}/ are loaded.", root::PROBES));
            names.truncate(MAX_FILES);
        }

        let (names, skipped): (Vec<_>, _) =
            names.into_iter().partition(|file| all || approvals.id_of_file(file).is_some());
        let waiting = |file| DroppedIn {
            file,
            loaded: Err(Fault::Unloadable("it is waiting for the operator to approve it".into())),
        };
        let mut dropped_in: Vec<_> = skipped.into_iter().map(waiting).collect();
        for few in names.chunks(4) {
            dropped_in
                .extend(join_all(few.iter().map(|file| load_file(context, sandbox, file))).await);
        }
        refuse_duplicates(&mut dropped_in, &approvals);
        let mut catalog = Self { sandbox: sandbox.clone(), dropped_in, approvals, warnings };
        for each in &catalog.dropped_in {
            if let Some(trouble) = catalog.trouble(context, each) {
                catalog.warnings.push(trouble);
            }
        }
        // These are for the operator's components alone, whether or not those are still there.
        let widened = BTreeMap::from_iter(
            catalog
                .approvals
                .components
                .extract_if(.., |_, approval| approval.file.starts_with(SHARED)),
        );
        if let Some(shared) = shared {
            catalog.adopt(shared, &widened);
        }
        Arc::new(catalog)
    }

    /// Takes in the operator's approved components, in place of any of its own with the same ids.
    /// `widened` has what the operator has allowed them for this tenant's settings.
    fn adopt(&mut self, shared: &Self, widened: &BTreeMap<String, Approval>) {
        for each in &shared.dropped_in {
            let id = each.id(&shared.approvals);
            let approval = shared.approvals.components.get(&id);
            let Some(approval) = approval.filter(|approval| approval.file == each.file) else {
                continue;
            };
            for own in self.dropped_in.extract_if(.., |own| own.id(&self.approvals) == id) {
                self.warnings
                    .push(format!("{} is not used, since the host has its own {id}.", own.place()));
            }
            let own = widened.get(&id).cloned().unwrap_or_default();
            let file = format!("{SHARED}{}", each.file);
            let grants = [approval.grants.clone(), own.grants].concat();
            self.approvals
                .components
                .insert(id, Approval { file: file.clone(), grants, ..approval.clone() });
            self.dropped_in.push(DroppedIn { file, loaded: each.loaded.clone() });
        }
    }

    /// The types that there is a probe for.
    pub(crate) fn types(&self) -> BTreeSet<String> {
        let is_probe = |loaded: &&Loaded| matches!(loaded.component, Component::Probe(_));
        let dropped_in =
            self.loaded().filter(is_probe).map(|loaded| loaded.description().id.clone());
        Sandbox::builtin_types().map(String::from).chain(dropped_in).collect()
    }

    /// The probe for a type, approved or not. A dropped-in one comes before a built-in one.
    pub(crate) async fn probe(&self, kind: &str) -> Result<Arc<Probe>, Unusable> {
        if let Some(Loaded { component: Component::Probe(probe), .. }) = self.find(kind) {
            return Ok(probe.clone());
        }
        if let Some(builtin) = self.sandbox.probe(kind).await {
            return builtin.map_err(|fault| Unusable::Faulty(None, fault));
        }
        Err(self.why_unusable(kind))
    }

    /// The same for a routine source, with what has to be approved where it is a dropped-in one.
    pub(crate) async fn lister(
        &self,
        kind: &str,
    ) -> Result<(Arc<Lister>, Option<&Loaded>), Unusable> {
        if let Some(loaded @ Loaded { component: Component::Source(lister), .. }) = self.find(kind)
        {
            return Ok((lister.clone(), Some(loaded)));
        }
        let builtin = self.sandbox.lister(kind).await.ok_or_else(|| self.why_unusable(kind))?;
        Ok((builtin.map_err(|fault| Unusable::Faulty(None, fault))?, None))
    }

    fn why_unusable(&self, kind: &str) -> Unusable {
        let mut same_id = self.dropped_in.iter().filter(|each| each.id(&self.approvals) == kind);
        let faulty =
            same_id.find_map(|each| Some((each.file.clone(), each.loaded.as_ref().err()?.clone())));
        faulty.map_or(Unusable::NoProbe, |(file, fault)| Unusable::Faulty(Some(file), fault))
    }

    /// The key whose presence has a type checked, with no entry.
    pub(crate) fn sure_secret(&self, kind: &str) -> Option<SecretName> {
        match self.find(kind).filter(|loaded| !matches!(loaded.component, Component::Source(_))) {
            Some(loaded) => loaded.description().default_secret.clone(),
            None => Sandbox::sure_secret(kind),
        }
    }

    /// Whether a type's probe may run, and have `grant` if one is given.
    pub(crate) fn permits(&self, kind: &str, grant: Option<&Grant>) -> Result<(), Waiting> {
        let probe =
            self.find(kind).filter(|loaded| matches!(loaded.component, Component::Probe(_)));
        probe.map_or(Ok(()), |loaded| loaded.permitted(&self.approvals, grant))
    }

    /// Each routine check by its id: first the one that holds the standard rules, then the other
    /// approved ones, including any whose file no longer loads.
    pub(crate) async fn routine_checks(&self) -> Vec<(String, Result<Arc<RoutineCheck>, Fault>)> {
        let usable = |each: &DroppedIn| match &each.loaded {
            Ok(loaded @ Loaded { component: Component::Check(check), .. }) => {
                loaded.permitted(&self.approvals, None).ok().map(|()| Ok(check.clone()))
            }
            Ok(_) => None,
            Err(fault) => self.approvals.is_check_in(&each.file).then(|| Err(fault.clone())),
        };
        let mut checks: Vec<_> = self
            .dropped_in
            .iter()
            .filter_map(|each| Some((each.id(&self.approvals), usable(each)?)))
            .collect();
        let standard = match checks.iter().position(|(id, _)| id == Sandbox::STANDARD_CHECK) {
            Some(replacement) => checks.remove(replacement),
            None => (Sandbox::STANDARD_CHECK.into(), self.sandbox.standard_check().await),
        };
        checks.insert(0, standard);
        checks
    }

    fn find(&self, id: &str) -> Option<&Loaded> {
        self.loaded().find(|loaded| loaded.description().id == id)
    }

    fn loaded(&self) -> impl Iterator<Item = &Loaded> {
        self.dropped_in.iter().filter_map(|each| each.loaded.as_ref().ok())
    }

    fn trouble(&self, context: &Context, DroppedIn { file, loaded }: &DroppedIn) -> Option<String> {
        let said = match loaded {
            Err(fault) => format!("{fault}."),
            Ok(loaded) => {
                let approve =
                    context.command(&format!("probes approve {}", loaded.description().id));
                format!("{}. Run `{approve}`.", loaded.permitted(&self.approvals, None).err()?)
            }
        };
        Some(format!("{}/{file} {said}", root::PROBES))
    }
}

/// Reads a component's file from anywhere.
pub(crate) fn read_component(path: &Path) -> Result<Vec<u8>, InputError> {
    input::read_named(path, MAX_SIZE)
}

async fn load_file(context: &Context, sandbox: &Sandbox, file: &str) -> DroppedIn {
    let _admitted = context.home.admit(Work::Loading).await;
    let loaded = match context.root.read_bytes(Path::new(root::PROBES).join(file), MAX_SIZE) {
        Ok(Some(wasm)) => sandbox.load(wasm, Limits::of(context)).await,
        Ok(None) => Err(Fault::Unloadable("it is a link to nothing".into())),
        Err(error) => Err(Fault::Unloadable(error.to_string())),
    };
    DroppedIn { file: file.into(), loaded }
}

/// Of files with one id, the approved one is kept, or else the first.
fn refuse_duplicates(all: &mut [DroppedIn], approvals: &Approvals) {
    let mut order: Vec<_> = all.iter_mut().collect();
    order.sort_by_key(|each| approvals.id_of_file(&each.file).is_none());
    let mut owners = std::collections::HashMap::new();
    for each in order {
        let Ok(loaded) = &each.loaded else { continue };
        let owner =
            owners.entry(loaded.description().id.clone()).or_insert_with(|| each.file.clone());
        if *owner != each.file {
            each.loaded = Err(Fault::Unloadable(format!("it has the same id as {owner}")));
        }
    }
}
