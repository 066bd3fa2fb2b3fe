//! Telling an outside monitor "I am watching, and can tell you".

use probehost_core::size::KIB;
use tokio::time::Instant;

use crate::app::Tenant;
use crate::platform::net::Request;

pub(super) const UNDELIVERED: &str = "a message has reached no destination";

/// `unfit` is why that would be untrue. The error leaves out the address, which is usually a secret.
pub(super) async fn send(tenant: &Tenant, unfit: Option<&str>) -> Result<(), String> {
    let Some(url) = &tenant.settings.heartbeat_url else { return Ok(()) };
    if let Some(why) = unfit {
        return Err(format!("it is withheld while {why}"));
    }
    let request = Request::get(url.clone(), tenant.context.home.reach(url, None)?);
    let deadline = Instant::now() + tenant.settings.probe_timeout;
    let response = tenant
        .context
        .network
        .send_patiently(&request, deadline, 64 * KIB)
        .await
        .map_err(|error| error.to_string())?;
    match response.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("it answered {}", status.as_u16())),
    }
}
