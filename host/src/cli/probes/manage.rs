//! Listing, approving and removing components.

use std::io;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use anstream::println;
use anyhow::{Context as _, Result};
use probehost_core::grant::{Approvals, Grant};
use probehost_core::program::HOST;
use probehost_core::words;

use crate::app::Tenant;
use crate::cli::session::Session;
use crate::cli::{Exit, Usage, confirm, print};
use crate::platform::audit::{Log, Record};
use crate::platform::files::Keep;
use crate::platform::{clock, root};
use crate::report::component;
use crate::sandbox::{CacheUse, Catalog, Component, DroppedIn, Limits, Loaded, Sandbox};

/// Whose settings a probe was asked about, and its grant or its reason for none.
type Ask = (String, Result<Grant, String>);

/// With no one of the tenants picked, a command is about the components that they all have.
fn owner(session: &Session) -> Result<Arc<Tenant>> {
    match session.whole_fleet() {
        Some(fleet) => Ok(Tenant::load(&fleet.shared.owner)?.into()),
        None => session.tenant(),
    }
}

async fn catalog(session: &Session) -> Result<(Arc<Tenant>, Arc<Catalog>)> {
    let owner = owner(session)?;
    let catalog = owner.catalog(&session.sandbox(CacheUse::ReadWrite), true).await;
    Ok((owner, catalog))
}

fn refuse_shared(component: &DroppedIn) -> Result<(), Usage> {
    match component.is_shared() {
        true => {
            Err(Usage("every tenant has that component; leave out --tenant to change it".into()))
        }
        false => Ok(()),
    }
}

pub(super) async fn list(session: &Session) -> Result<Exit> {
    let (tenant, catalog) = catalog(session).await?;
    let mut rows = Vec::new();
    for id in
        Sandbox::builtin_types().chain(Sandbox::source_types()).chain([Sandbox::STANDARD_CHECK])
    {
        rows.push((id.to_owned(), "built in".to_owned()));
    }
    for each in &catalog.dropped_in {
        let state = match &each.loaded {
            Err(fault) => fault.to_string(),
            Ok(loaded) => {
                let asks = asks(&tenant, loaded).await;
                let grants = asks.iter().filter_map(|(_, grant)| grant.as_ref().ok()).map(Some);
                let permitted = grants
                    .chain([None])
                    .try_for_each(|grant| loaded.permitted(&catalog.approvals, grant));
                let state =
                    permitted.map_or_else(|waiting| waiting.to_string(), |()| "is approved".into());
                format!("(version {}) {state}", loaded.description().version)
            }
        };
        rows.push((each.id(&catalog.approvals), format!("{} {state}", each.place())));
    }
    let line = |(id, state): &(String, String)| words::line(&format!("{id:<14}  {state}"), 600);
    print(|out| rows.iter().try_for_each(|row| writeln!(out, "{}", line(row))))?;
    Ok(Exit::Done)
}

pub(super) async fn inspect(session: &Session, file: &Path) -> Result<Exit> {
    let tenant = owner(session)?;
    let (loaded, _) = super::load(&tenant, &session.sandbox(CacheUse::ReadWrite), file).await?;
    show(&tenant, &loaded).await?;
    Ok(Exit::Done)
}

pub(super) async fn add(session: &Session, file: &Path, yes: bool) -> Result<Exit> {
    let (tenant, catalog) = catalog(session).await?;
    let (loaded, wasm) = super::load(&tenant, &catalog.sandbox, file).await?;
    let (id, approvals) = (&loaded.description().id, tenant.account.store.approvals()?);
    let earlier = catalog.dropped_in.iter().find(|each| each.id(&catalog.approvals) == *id);
    earlier.map(refuse_shared).transpose()?;
    let name = earlier.map_or_else(|| format!("{id}.wasm"), |each| each.file.clone());
    let target = Path::new(root::PROBES).join(&name);
    if earlier.is_none() && tenant.context.root.exists(&target) {
        return Err(Usage(format!(
            "{} holds another component; rename that first",
            target.display()
        ))
        .into());
    }

    let grants = show(&tenant, &loaded).await?;
    if !yes && !confirm("\nAdd and approve it?")? {
        return Err(
            Usage("it was not added; answer yes on a terminal, or pass --yes".into()).into()
        );
    }
    let copied = tenant.context.root.replace(&target, Keep::Shared, |file| file.write_all(&wasm));
    copied
        .with_context(|| format!("cannot write {}", tenant.context.root.path(&target).display()))?;
    record(session, &tenant, approvals, &name, &loaded, grants)
}

pub(super) async fn approve(session: &Session, name: &str, yes: bool) -> Result<Exit> {
    let (tenant, catalog) = catalog(session).await?;
    let found @ DroppedIn { file, loaded } = find(&catalog, name)?;
    let loaded = loaded.as_ref().map_err(|fault| Usage(format!("{} {fault}", found.place())))?;
    let grants = show(&tenant, loaded).await?;
    // The command is itself the decision, so a script is not asked again.
    if !yes && io::stdin().is_terminal() && !confirm("\nApprove it?")? {
        return Err(Usage("it was not approved".into()).into());
    }
    record(session, &tenant, tenant.account.store.approvals()?, file, loaded, grants)
}

pub(super) async fn remove(session: &Session, name: &str) -> Result<Exit> {
    let (tenant, catalog) = catalog(session).await?;
    let mut approvals = tenant.account.store.approvals()?;
    let found = match find(&catalog, name) {
        // Its file may have been deleted by hand.
        Err(_) if approvals.components.remove(name).is_some() => None,
        found => Some(found?),
    };
    if let Some(found) = found {
        refuse_shared(found)?;
        let id = found.id(&approvals);
        approvals.components.retain(|own, approval| {
            approval.file != found.file && (found.loaded.is_err() || *own != id)
        });
        tenant.context.root.remove(Path::new(root::PROBES).join(&found.file))?;
    }
    tenant.account.store.save_approvals(&approvals)?;
    println!("Removed {}.", words::line(name, 200));
    Ok(Exit::Done)
}

fn find<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a DroppedIn, Usage> {
    let all = || catalog.dropped_in.iter();
    let by_id =
        all().find(|each| each.loaded.as_ref().is_ok_and(|loaded| loaded.description().id == name));
    let by_file =
        || all().find(|each| each.file == name || each.file.strip_suffix(".wasm") == Some(name));
    by_id.or_else(by_file).ok_or_else(|| {
        let what = if Sandbox::is_builtin(name) {
            "is built in"
        } else {
            "is not in the root's probes folder"
        };
        Usage(format!("\"{name}\" {what}; `{HOST} probes list` shows what is"))
    })
}

/// Prints what a component asks for, and gives the grants that approving it would allow.
async fn show(tenant: &Tenant, loaded: &Loaded) -> io::Result<Vec<Grant>> {
    let asks = asks(tenant, loaded).await;
    print(|out| component::requests(out, loaded, &asks))?;
    Ok(asks.into_iter().filter_map(|(_, grant)| grant.ok()).collect())
}

/// A grant depends on settings, so a component is asked about none and about each entry's.
async fn asks(tenant: &Tenant, loaded: &Loaded) -> Vec<Ask> {
    let entries = match &loaded.component {
        Component::Probe(_) => tenant.integrations().ok().flatten().unwrap_or_default().entries,
        Component::Source(_) => tenant.sources().api_entries(&tenant.settings.integrations),
        Component::Check(_) => return Vec::new(),
    };
    let listed = entries.into_iter().filter(|entry| entry.kind == loaded.description().id);
    let listed = listed.filter_map(|entry| {
        Some((format!("the settings of {}", entry.id), entry.connection.ok()?.settings))
    });
    let mut asks: Vec<Ask> = Vec::new();
    for (whose, settings) in [("no settings".into(), "{}".into())].into_iter().chain(listed) {
        let answer = loaded.ask(&settings, Limits::of(&tenant.context), clock::now()).await;
        let answer = answer.map_err(|fault| fault.to_string());
        if asks.iter().all(|(_, earlier)| *earlier != answer) {
            asks.push((whose, answer));
        }
    }
    asks
}

fn record(
    session: &Session,
    tenant: &Tenant,
    mut approvals: Approvals,
    file: &str,
    loaded: &Loaded,
    grants: Vec<Grant>,
) -> Result<Exit> {
    let about = loaded.description();
    approvals.components.insert(about.id.clone(), loaded.approval(file, grants));
    tenant.account.store.save_approvals(&approvals).context("the approval cannot be saved")?;
    let record = || {
        Record::new(
            Log::Security,
            "approval",
            format!("{file} was approved as {}.", about.id),
            clock::now(),
        )
    };
    tenant.context.audit(|| record().with("fingerprint", &loaded.fingerprint));
    println!("\nApproved {}.", about.id);
    if session.whole_fleet().is_some() {
        println!("Every tenant has it from its next cycle.");
    } else if let Component::Source(_) = loaded.component {
        println!("It is used for each of routine_sources that has {{\"type\": \"{}\"}}.", about.id);
    } else if let Component::Probe(_) = loaded.component {
        match (tenant.integrations().ok().flatten(), &about.default_secret) {
            (Some(list), _) if list.entries.iter().any(|entry| entry.kind == about.id) => {}
            (list, Some(secret)) if list.as_ref().is_none_or(|list| list.discovers) => {
                println!("It is used as soon as {secret} is set.")
            }
            _ => println!("To use it, add {{\"id\": \"{}\"}} to {}.", about.id, root::INTEGRATIONS),
        }
    }
    Ok(Exit::Done)
}
