//! Where a reply says how much is left of a cap, such as `{"remaining": "/left", "limit": 50}`.

use probehost_sdk::{Check, Finding, Reply, Settings, Value};

use crate::condition::{number, pointer};

pub(crate) struct Balance {
    /// Where the reply has what is left, or else what is used.
    amount: String,
    counts_used: bool,
    /// A number, or where the reply has one.
    limit: Value,
    unit: String,
}

impl Balance {
    pub(crate) fn read(settings: &Settings) -> Result<Self, String> {
        settings.only(&["remaining", "used", "limit", "unit"])?;
        let (amount, counts_used) = match (settings.text("remaining"), settings.text("used")) {
            (Some(remaining), None) => (remaining, false),
            (None, Some(used)) => (used, true),
            _ => {
                return Err("balance needs either remaining or used, as a path in the reply".into());
            }
        };
        let limit = settings.value("limit").cloned();
        Ok(Self {
            amount: pointer(&amount),
            counts_used,
            limit: limit.ok_or("balance needs a limit: a number, or a path in the reply")?,
            unit: settings.text("unit").unwrap_or_else(|| "units".into()),
        })
    }

    pub(crate) fn report(&self, reply: &Reply, check: &mut Check) -> Result<(), Finding> {
        let number_at = |path: &str| match reply.0.pointer(path) {
            // That is how services say that a key has no cap.
            Some(Value::Null) => Ok(None),
            found => found.and_then(number).map(Some).ok_or_else(|| {
                reply.shows(Finding::not_understood(), &format!("with no number at {path}"))
            }),
        };
        let limit = match number(&self.limit) {
            Some(fixed) => Some(fixed),
            None => number_at(&pointer(self.limit.as_str().unwrap_or_default()))?,
        };
        let Some((amount, limit)) = number_at(&self.amount)?.zip(limit) else { return Ok(()) };
        let remaining = if self.counts_used { limit - amount } else { amount };
        check.balance(remaining.max(0.0), limit, &self.unit);
        match remaining > 0.0 {
            true => Ok(()),
            false => Err(reply.shows(Finding::out_of_credit(), "with nothing left")),
        }
    }
}
