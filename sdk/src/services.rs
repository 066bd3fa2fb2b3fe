//! Keys that are meant for only some of a vendor's services.

use crate::{Check, Finding, Layer, memo, set_memo};

/// One of a vendor's services, which a working key may be refused.
#[derive(Clone, Copy, Debug)]
pub struct Service {
    /// As the setting `services` names it, in lower case and with no space.
    pub name: &'static str,
    /// What the read does, such as `list calendars`.
    pub action: &'static str,
    /// What to `GET`, as the grant has it too.
    pub path: &'static str,
}

impl Check {
    /// Judges every layer by a read of each service. `is_allowed` makes one, and gives `false` for
    /// a refusal that only a working key gets.
    ///
    /// A refusal is a problem if the setting `services` names that service, or else if the service
    /// was once allowed. That is kept in the [memo].
    pub fn read_services(
        &mut self,
        all: &[Service],
        is_allowed: impl Fn(&Service) -> Result<bool, Finding>,
    ) -> Result<(), Finding> {
        let named = self.settings().list("services").join(" ").to_lowercase();
        let is_known = |name: &&str| all.iter().any(|service| service.name == *name);
        if let Some(name) = named.split_whitespace().find(|name| !is_known(name)) {
            let names = Vec::from_iter(all.iter().map(|service| service.name)).join(", ");
            return Err(Finding::unknown(format!("This key has no service \"{name}\"."))
                .remedy(format!("Choose its services from: {names}.")));
        }
        let needed = if named.is_empty() { memo().unwrap_or_default() } else { named.clone() };
        let is_needed = |service: &Service| needed.split(' ').any(|name| name == service.name);

        let (mut allowed, mut lost) = (Vec::new(), Vec::new());
        for service in all.iter().filter(|service| named.is_empty() || is_needed(service)) {
            if is_allowed(service)? {
                self.capability(service.action);
                allowed.push(service);
            } else if is_needed(service) {
                lost.push(service);
            }
            if self.finding(Layer::Validity).is_none() {
                self.pass(Layer::Validity, "the key was accepted");
            }
        }
        let names = |some: &[&Service]| Vec::from_iter(some.iter().map(|service| service.name));
        let actions = |some: &[&Service]| Vec::from_iter(some.iter().map(|service| service.action));
        if !allowed.iter().all(|service| is_needed(service)) {
            set_memo(&[names(&allowed), names(&lost)].concat().join(" "));
        }

        if !lost.is_empty() {
            let remedy = "Allow that again, or list what it needs as services in its settings.";
            return Err(Finding::not_allowed(&actions(&lost).join(" or ")).remedy(remedy));
        }
        if allowed.is_empty() {
            self.skip(Layer::Permissions, "it is for none of the services that are tried");
            return Ok(());
        }
        self.pass(Layer::Permissions, "nothing that it needs is refused");
        self.pass(Layer::Discovery, format!("it is for: {}", names(&allowed).join(", ")));
        self.pass(Layer::Read, format!("it could {}", actions(&allowed).join(", ")));
        Ok(())
    }
}
