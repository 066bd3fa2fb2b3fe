//! What a component asks for, in words that an operator can decide on.

use std::io::{Result, Write};

use probehost_core::base_url::BaseUrl;
use probehost_core::grant::{BodyRule, Grant, Placement, Route};
use probehost_core::words;

use super::{BAD, BOLD, paint, safe};
use crate::sandbox::{Component, Loaded};

/// `asks` has each distinct grant, or the reason for none, with whose settings it is for.
pub(crate) fn requests(
    out: &mut impl Write,
    loaded: &Loaded,
    asks: &[(String, std::result::Result<Grant, String>)],
) -> Result<()> {
    let about = loaded.description();
    let title = paint(BOLD, format!("{} {}", about.name, about.version));
    match loaded.component {
        Component::Probe(_) => {
            writeln!(out, "{title} is a probe for integrations of the type \"{}\".", about.id)?
        }
        Component::Source(_) => {
            writeln!(out, "{title} lists the routines of sources of the type \"{}\".", about.id)?
        }
        Component::Check(_) => {
            writeln!(out, "{title} is a routine check, with the id \"{}\".", about.id)?;
            writeln!(
                out,
                "It sees each routine's name, run times, errors and output size, and can raise alerts about them."
            )?;
            writeln!(out, "It gets no key and no network.")?;
        }
    }
    if loaded.replaces_builtin() {
        writeln!(out, "{}", paint(BAD, "It replaces the built-in one."))?;
    }
    for (whose, ask) in asks {
        match ask {
            Ok(wanted) => {
                writeln!(out, "\nWith {}, it asks to:", safe(whose))?;
                let key = about
                    .default_secret
                    .as_ref()
                    .map(|name| format!("{name} (or the key that an entry names)"));
                grant(out, wanted, key.as_deref().unwrap_or("the key that an entry names"))?;
            }
            Err(why) => writeln!(out, "\nWith {}, it {}.", safe(whose), safe(why))?,
        }
    }
    Ok(())
}

fn grant(out: &mut impl Write, grant: &Grant, key: &str) -> Result<()> {
    let place = match grant.default_origin.as_deref().and_then(BaseUrl::parse) {
        Some(origin) => format!("{} (or an entry's base_url)", paint(BOLD, origin)),
        None => "an entry's base_url".into(),
    };
    writeln!(out, "  - make these requests to {place}:")?;
    grant.routes.iter().try_for_each(|wanted| route(out, wanted))?;
    if !grant.path_prefix.is_empty() {
        writeln!(
            out,
            "    (a base_url that ends in {} has that taken off first)",
            safe(&grant.path_prefix)
        )?;
    }
    match &grant.key {
        None => writeln!(out, "  - use no key")?,
        Some(placement) => {
            let how = match placement {
                Placement::Header { name, .. } => format!("in the header {name}"),
                Placement::Query { name } => format!("in the address, as {name}"),
                Placement::Path { before } => {
                    format!("in the address, in front of each path as {before}KEY")
                }
                Placement::Password { user } => format!("as the password of \"{user}\""),
            };
            writeln!(out, "  - have {} sent there, {}", paint(BOLD, key), safe(&how))?;
        }
    }
    let list = |names: Vec<&str>| Some(safe(&names.join(", "))).filter(|names| !names.is_empty());
    if let Some(prefixes) = list(grant.key_prefixes.keys().map(String::as_str).collect()) {
        writeln!(out, "  - learn whether the key starts with: {prefixes}")?;
    }
    if let Some(headers) = list(grant.headers.iter().map(String::as_str).collect()) {
        writeln!(out, "  - set the headers: {headers}")?;
    }
    let mut variables =
        Vec::from_iter(grant.origin_variables.iter().map(|rule| rule.name.as_str()));
    variables.dedup();
    if let Some(variables) = list(variables) {
        writeln!(
            out,
            "  - have a key from the environment sent to where these say instead: {variables}"
        )?;
    }
    let Some(renewal) = &grant.renewal else { return Ok(()) };
    let route = match &renewal.origin {
        Some(origin) => paint(BOLD, &format!("{origin}{}", renewal.path)).to_string(),
        None => format!("{} there", renewal.path),
    };
    writeln!(out, "  - have the key's refresh token and OAuth client sent to {route}")?;
    if let Some(scope) = &renewal.client_scope {
        writeln!(out, "    (or the client alone, for a key with the scope {})", safe(scope))?;
    }
    Ok(())
}

fn route(out: &mut impl Write, Route { method, pattern, body }: &Route) -> Result<()> {
    // In full: an operator must not approve what was cut off.
    let whole = |text: &str| words::line(text, usize::MAX);
    let body = match body {
        BodyRule::Empty => String::new(),
        BodyRule::Any => " with any body".into(),
        BodyRule::Exact(bytes) => {
            format!(" with only the body {}", whole(&String::from_utf8_lossy(bytes)))
        }
        BodyRule::Json(template) if template.to_string().contains("\"*\"") => {
            format!(
                " with a body like {}, where \"*\" may be anything",
                whole(&template.to_string())
            )
        }
        BodyRule::Json(template) => format!(" with only the body {}", whole(&template.to_string())),
    };
    write!(out, "      {method} {pattern}{body}")?;
    match method.as_str() {
        "GET" | "HEAD" | "OPTIONS" => writeln!(out),
        _ => writeln!(out, "  {}", paint(BAD, "(could change data)")),
    }
}
