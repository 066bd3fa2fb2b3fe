//! Telling an outside monitor "I am watching, and can tell you".

use tokio::time::Instant;

use crate::files::KIB;
use crate::net::Request;
use crate::tenant::Tenant;

/// `unfit` is why that would be untrue. The error leaves out the address, which is usually a secret.
pub(super) async fn send(tenant: &Tenant, unfit: Option<&str>) -> Result<(), String> {
    let Some(url) = &tenant.settings.heartbeat_url else { return Ok(()) };
    if let Some(why) = unfit {
        return Err(format!("it is withheld while {why}"));
    }
    let request = Request::get(url.clone(), tenant.home.reach(url, None)?);
    let deadline = Instant::now() + tenant.settings.limits.wall;
    let response = tenant
        .network
        .send_patiently(&request, deadline, 64 * KIB)
        .await
        .map_err(|error| error.to_string())?;
    response
        .status()
        .is_success()
        .then_some(())
        .ok_or_else(|| format!("it answered {}", response.status().as_u16()))
}
