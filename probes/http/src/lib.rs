//! Any HTTP API, described by settings: a request for each layer, and what its reply must be.

mod balance;
mod condition;
mod meaning;
mod shape;
mod step;

use probehost_sdk::{About, Check, Finding, Grant, Layer, Probe, Reply, Settings, now};

use self::meaning::Meaning;
use self::step::Step;

struct Http;
probehost_sdk::export_probe!(Http);

const LAYERS: [(&str, Layer); 4] = [
    ("validity", Layer::Validity),
    ("permissions", Layer::Permissions),
    ("discovery", Layer::Discovery),
    ("read", Layer::Read),
];
const DAY: f64 = 86_400.0;

struct Plan {
    steps: Vec<(Layer, Option<Step>)>,
    headers: Vec<(String, String)>,
    meanings: Vec<Meaning>,
    certificate_days: f64,
}

impl Probe for Http {
    const ABOUT: About = About::new("http", "HTTP API", "1.0.0").icon("🌐");

    fn grant(settings: &Settings) -> Result<Grant, String> {
        let plan = Plan::read(settings)?;
        let grant = plan.headers.iter().fold(Grant::new(), |grant, (name, _)| grant.header(name));
        let steps = plan.steps.iter().filter_map(|(_, step)| step.as_ref());
        steps.fold(grant, |grant, step| step.allow(grant)).key_as_set_in(settings)
    }

    fn check(check: &mut Check) -> Result<(), Finding> {
        let plan = Plan::read(check.settings()).map_err(Finding::unknown)?;
        let mut certificate = None;
        for (layer, step) in &plan.steps {
            let Some(step) = step else {
                check.skip(*layer, "the settings give no request for this layer");
                continue;
            };
            let reply = step.send(&plan.headers, &plan.meanings)?;
            if let Some(balance) = &step.balance {
                balance.report(&reply, check)?;
            }
            certificate =
                certificate.or_else(|| Some((*layer, running_out(&reply, plan.certificate_days)?)));
            match step.too_slow(&reply) {
                Some(slow) => check.set(*layer, slow),
                None => {
                    check.pass(*layer, format!("{} in {} ms", reply.evidence(), reply.latency_ms()))
                }
            }
            if let Some((layer, warning)) = &certificate {
                check.set(*layer, warning.clone());
            }
        }
        Ok(())
    }
}

impl Plan {
    fn read(settings: &Settings) -> Result<Self, String> {
        settings.only(&[
            "auth",
            "headers",
            "findings",
            "certificate_days",
            "validity",
            "permissions",
            "discovery",
            "read",
        ])?;
        let mut steps = Vec::new();
        for (name, layer) in LAYERS {
            let step = settings.section(name)?.map(|section| Step::read(&section)).transpose();
            steps.push((layer, step.map_err(|why| format!("in {name}, {why}"))?));
        }
        if steps.iter().all(|(_, step)| step.is_none()) {
            steps[0].1 = Some(Step::read(&Settings::default())?);
        }
        let headers = settings.section("headers")?.unwrap_or_default();
        let headers =
            headers.keys().map(|name| (name.into(), headers.text(name).unwrap_or_default()));
        let certificate_days = settings.number("certificate_days")?.unwrap_or(14.0);
        let meanings =
            settings.value("findings").map(Meaning::read_all).transpose()?.unwrap_or_default();
        Ok(Self { steps, headers: headers.collect(), meanings, certificate_days })
    }
}

fn running_out(reply: &Reply, warning_days: f64) -> Option<Finding> {
    let days = (reply.certificate_expiry()? - now()) as f64 / DAY;
    (days < warning_days).then(|| {
        let left = match days as i64 {
            ..=1 => "less than two days".into(),
            days => format!("{days} days"),
        };
        Finding::warn("certificate", format!("Its TLS certificate runs out in {left}."))
            .remedy("Renew the server's certificate.")
    })
}
