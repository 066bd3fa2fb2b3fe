//! The layer runner: records each layer, and puts a problem where it belongs.

use crate::finding::{KEY_REJECTED, PERMISSION};
use crate::{About, Finding, Grant, Layer, Settings, Status};

/// An integration probe. Export it with [`export_probe!`](crate::export_probe).
pub trait Probe {
    /// Who the probe is.
    const ABOUT: About;

    /// The requests that these settings need, or what is wrong with the settings.
    fn grant(settings: &Settings) -> Result<Grant, String>;

    /// Walks down the layers. An error lands on the layer being tried, and the rest are skipped.
    fn check(check: &mut Check) -> Result<(), Finding>;
}

/// The layers that are the probe's to check, in order.
const LAYERS: [Layer; 4] = [Layer::Validity, Layer::Permissions, Layer::Discovery, Layer::Read];

/// One check of one integration, and what it has found so far.
#[derive(Debug)]
pub struct Check {
    settings: Settings,
    key_help: &'static str,
    pub(crate) findings: Vec<(Layer, Finding)>,
    pub(crate) capabilities: Vec<String>,
    pub(crate) expiry: Option<i64>,
    pub(crate) balance: Option<(f64, f64, String)>,
}

impl Check {
    pub(crate) fn run<P: Probe>(settings: &str) -> Self {
        let mut check = Self {
            settings: Settings::parse(settings),
            key_help: P::ABOUT.key_help,
            findings: Vec::new(),
            capabilities: Vec::new(),
            expiry: None,
            balance: None,
        };
        if let Err(finding) = P::check(&mut check) {
            check.stop(finding);
        }
        check
    }

    /// The integration's settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Records that a layer passed, and the evidence.
    pub fn pass(&mut self, layer: Layer, detail: impl Into<String>) {
        self.set(layer, Finding::plain(Status::Pass, detail));
    }

    /// Records why a layer cannot be checked. This lowers nothing.
    pub fn skip(&mut self, layer: Layer, reason: impl Into<String>) {
        self.set(layer, Finding::plain(Status::Skipped, reason));
    }

    /// Records a finding and lets the check go on.
    pub fn set(&mut self, layer: Layer, mut finding: Finding) {
        let about_key = finding.cause == KEY_REJECTED || finding.cause.starts_with(PERMISSION);
        if about_key && !self.key_help.is_empty() {
            finding.remedy = format!("{} {}", finding.remedy, self.key_help);
        }
        self.findings.retain(|(set, _)| *set != layer);
        self.findings.push((layer, finding));
    }

    /// Judges the permissions layer from the list that the vendor gave for the key.
    ///
    /// `covers(held, wanted)` says whether holding one permission implies another.
    pub fn permissions_listed(&mut self, list: &str, covers: fn(&str, &str) -> bool) {
        let held: Vec<_> = list.split(',').map(str::trim).filter(|s| !s.is_empty()).collect();
        let mut missing = self.settings.list("required_scopes");
        missing.retain(|wanted| !held.iter().any(|held| held == wanted || covers(held, wanted)));
        let detail = match held.is_empty() {
            true => "no scopes".to_owned(),
            false => format!("scopes: {}", held.join(", ")),
        };
        match missing.is_empty() {
            true => self.pass(Layer::Permissions, detail),
            false => self.set(Layer::Permissions, Finding::lacks(&missing).detail(detail)),
        }
    }

    /// Judges the permissions layer from a read that worked, where the vendor lists none.
    pub fn permissions_shown_by(&mut self, evidence: &str) {
        match self.settings.list("required_scopes").is_empty() {
            true => self.pass(Layer::Permissions, evidence),
            false => self.skip(
                Layer::Permissions,
                format!("{evidence}; this key's scopes cannot be listed to check required_scopes"),
            ),
        }
    }

    /// Names something that the key was seen to be able to do.
    pub fn capability(&mut self, name: impl Into<String>) {
        self.capabilities.push(name.into());
    }

    /// Says when the key stops working, in seconds since 1970.
    pub fn expires(&mut self, at: i64) {
        self.expiry = Some(at);
    }

    /// Says how much is left of a cap at which the key stops working, such as 4.2 of 50 `dollars`.
    pub fn balance(&mut self, remaining: f64, limit: f64, unit: &str) {
        self.balance = Some((remaining, limit, unit.into()));
    }

    /// What a layer found, if it was tried.
    pub fn finding(&self, layer: Layer) -> Option<&Finding> {
        self.findings.iter().find(|(set, _)| *set == layer).map(|(_, finding)| finding)
    }

    /// How a layer fared.
    pub fn status(&self, layer: Layer) -> Status {
        self.finding(layer).map_or(Status::Skipped, |finding| finding.status)
    }

    fn stop(&mut self, finding: Finding) {
        if finding.cause == KEY_REJECTED {
            return self.set(Layer::Validity, finding);
        }
        // Only a key that the vendor knows can be told that it lacks a permission.
        if finding.cause.starts_with(PERMISSION) && self.finding(Layer::Validity).is_none() {
            self.pass(Layer::Validity, "the key was recognised");
        }
        let tried = LAYERS.into_iter().find(|&layer| self.finding(layer).is_none());
        self.set(tried.unwrap_or(Layer::Read), finding);
    }
}
