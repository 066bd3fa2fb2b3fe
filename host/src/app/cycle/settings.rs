//! Taking on new settings as the last good ones, and telling any destination that they have lost.

use futures_util::future::join_all;
use probehost_core::alerts::Attempt;
use probehost_core::time::Time;

use crate::app::Tenant;
use crate::app::settings::LastGood;
use crate::deliver::Destination;

/// A destination may have been removed because it no longer answers.
const MOST_TRIES: u32 = 3;

/// Says whether that is all there is to do. The caller holds the lease.
pub(super) fn adopt_if_none_is_lost(tenant: &Tenant) -> bool {
    let account = &tenant.account;
    match LastGood::load(account) {
        Err(_) => {}
        Ok(Some(saved)) if saved.files == tenant.files && saved.tries == 0 => {
            saved.remember(account)
        }
        Ok(Some(saved))
            if Tenant::from_files(account, &saved.files)
                .is_ok_and(|before| !lost_destinations(&before, tenant).is_empty()) =>
        {
            return false;
        }
        Ok(_) => adopt(tenant),
    }
    true
}

pub(super) async fn adopt_after_telling(tenant: &Tenant, now: Time) {
    let Ok(Some(_alone)) = tenant.account.store.try_claim("settings") else { return };
    if let Ok(Some(mut saved)) = LastGood::load(&tenant.account)
        && tell_lost_destinations(tenant, &mut saved, now).await
    {
        adopt(tenant);
    }
}

fn adopt(tenant: &Tenant) {
    // Where this fails, so does saving the state, which is reported.
    let _ = LastGood { files: tenant.files.clone(), ..LastGood::default() }.save(&tenant.account);
}

/// Says whether that is done with. Until it is, the settings that can reach them are kept.
async fn tell_lost_destinations(tenant: &Tenant, saved: &mut LastGood, now: Time) -> bool {
    let Ok(before) = Tenant::from_files(&tenant.account, &saved.files) else { return true };
    let mut lost = lost_destinations(&before, tenant);
    lost.retain(|destination| !saved.told_of_loss.contains(destination.name()));
    if lost.is_empty() {
        return true;
    }
    // A try that cannot be counted would be made again in every cycle.
    saved.tries += 1;
    if saved.save(&tenant.account).is_err() {
        return true;
    }
    let settings = &tenant.settings;
    let hint = settings.mistakes.iter().chain(&settings.warnings).next();
    let text = format!(
        "The monitor's settings have changed, and its alerts will no longer come here. \
         If that was not meant, run `{}`.{}",
        tenant.context.command("validate"),
        hint.map_or(String::new(), |hint| format!(" {hint}."))
    );
    let attempts =
        join_all(lost.iter().map(|to| to.tell(&before.context, "destination", &text, now))).await;
    let mut all_told = true;
    for (destination, attempt) in lost.iter().zip(attempts) {
        match attempt {
            Attempt::Later { .. } => all_told = false,
            _ => drop(saved.told_of_loss.insert(destination.name().into())),
        }
    }
    if all_told || saved.tries >= MOST_TRIES {
        return true;
    }
    // Unless it is known who has been told, they would be told again.
    saved.save(&tenant.account).is_err()
}

/// Those that have gone with none in their place. One of several that goes, from settings with no
/// slip in them, was removed on purpose.
fn lost_destinations<'a>(before: &'a Tenant, after: &Tenant) -> Vec<Destination<'a>> {
    fn usable(tenant: &Tenant) -> Vec<Destination<'_>> {
        tenant.destinations().into_iter().filter(|each| each.is_usable(&tenant.context)).collect()
    }
    let is_among = |all: &[Destination<'_>], one: &Destination<'_>| {
        all.iter().any(|each| each.name() == one.name())
    };
    let slips = |tenant: &Tenant| tenant.settings.warnings.len() + tenant.settings.mistakes.len();
    let (mut old, new) = (usable(before), usable(after));
    let is_replaced = new.iter().any(|each| !is_among(&old, each));
    if is_replaced || (!new.is_empty() && slips(after) <= slips(before)) {
        return Vec::new();
    }
    old.retain(|each| !is_among(&new, each));
    old
}
