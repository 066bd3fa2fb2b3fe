//! What one layer found, with ready words for the problems that all vendors have.

use crate::Status;

/// What one layer found. Returned as an error, it ends the check.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// How the layer fared.
    pub status: Status,
    /// A short, stable name for the problem. A new cause is alerted afresh.
    pub cause: String,
    /// Whether the problem is one that clears by itself.
    pub passing: bool,
    /// The evidence, for an engineer.
    pub detail: String,
    /// One plain sentence, for the alert.
    pub observation: String,
    /// What to do about it.
    pub remedy: String,
}

pub(crate) const KEY_REJECTED: &str = "key-rejected";
pub(crate) const PERMISSION: &str = "permission";

impl Finding {
    pub(crate) fn plain(status: Status, detail: impl Into<String>) -> Self {
        Self::new(status, "", "").detail(detail)
    }

    fn new(status: Status, cause: &str, observation: impl Into<String>) -> Self {
        Self {
            status,
            cause: cause.into(),
            passing: false,
            detail: String::new(),
            observation: observation.into(),
            remedy: String::new(),
        }
    }

    /// A problem that stops the integration from working.
    pub fn fail(cause: &str, observation: impl Into<String>) -> Self {
        Self::new(Status::Fail, cause, observation)
    }

    /// A problem that leaves the integration working in part.
    pub fn warn(cause: &str, observation: impl Into<String>) -> Self {
        Self::new(Status::Warn, cause, observation)
    }

    /// The check could not tell.
    pub fn unknown(observation: impl Into<String>) -> Self {
        Self::new(Status::Unknown, "", observation)
    }

    /// The key is wrong, expired or revoked. It is reported on the validity layer.
    pub fn key_rejected() -> Self {
        Self::fail(KEY_REJECTED, "The key was rejected: it is wrong, expired or revoked.")
            .remedy("Replace the key.")
    }

    /// What a 401 means: that the key was rejected or, if none was sent, that one is wanted.
    pub fn unauthorised() -> Self {
        match crate::has_key() {
            true => Self::key_rejected(),
            false => Self::fail("key-wanted", "It wants a key, and none was sent.")
                .remedy("Name one in its entry's secret."),
        }
    }

    /// The key is alive but may not do `action`, such as "list channels".
    pub fn not_allowed(action: &str) -> Self {
        let cause = format!("{PERMISSION}:{action}");
        Self::warn(&cause, format!("The key works, but it is not allowed to {action}."))
            .remedy(format!("Give the key permission to {action}."))
    }

    /// The key is alive but lacks permissions that the operator requires.
    pub fn lacks(names: &[String]) -> Self {
        let causes: Vec<_> = names.iter().map(|name| format!("{PERMISSION}:{name}")).collect();
        let names = names.join(", ");
        let observation = format!("The key works, but it lacks a permission it needs: {names}.");
        Self::warn(&causes.join(","), observation)
            .remedy(format!("Add {names} to the key's permissions."))
    }

    /// The account has run out of credit.
    pub fn out_of_credit() -> Self {
        Self::fail("quota", "The account has used up its credit or reached its spending limit.")
            .remedy("Add credit or raise the limit in the account's billing settings.")
    }

    /// The vendor is still rate limiting after the host's retries.
    pub fn rate_limited() -> Self {
        Self::warn("rate-limit", "It is turning requests away because too many are being made.")
            .remedy("Wait for the limit to reset. If it recurs, find what else uses this account.")
            .passing()
    }

    /// The vendor is still failing after the host's retries.
    pub fn server_fault() -> Self {
        Self::warn("server-fault", "It is answering with errors of its own.")
            .remedy("Look at the vendor's status page. Nothing needs changing here.")
            .passing()
    }

    /// A reply that is not what the vendor's API gives.
    pub fn not_understood() -> Self {
        Self::unknown("The reply was not one that this service is known to give.")
            .remedy("Check base_url, and whether a proxy or a sign-in page is in the way.")
    }

    /// Sets the evidence.
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// Sets what to do about it.
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    /// Marks a problem that clears by itself, so that it does not replace a worse incident.
    pub fn passing(self) -> Self {
        Self { passing: true, ..self }
    }
}
