//! A database's URL, whose password is never shown.

use std::path::Path;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::platform::input::InputError;
use crate::platform::{Environment, net};

const USUAL_POOL_SIZE: usize = 16;
/// A host that is paused in a transaction holds its locks for no longer than that time-out.
/// Left to choose, PostgreSQL plans several of a cycle's statements afresh, which takes longer than running them.
/// A plan that is kept must use its index, even if it was made while the table was small. That
/// setting makes any other plan look so costly that it would be compiled.
const OPTIONS: &str = "-c search_path=probehost -c idle_in_transaction_session_timeout=5s \
    -c plan_cache_mode=force_generic_plan -c enable_seqscan=off -c jit=off";

pub(super) struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    pub(super) pool_size: usize,
    /// Its host and name.
    pub(super) shown: String,
}

impl Address {
    pub(super) fn parse(url: &str, environment: &Environment) -> Result<Self, InputError> {
        let invalid = |why: &str| InputError::new("the database's URL", why);
        let shape = || {
            invalid(
                "it must be like postgres://user:password@host/name, with any special characters escaped",
            )
        };
        let (base, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        if !["postgres://", "postgresql://"].iter().any(|scheme| base.starts_with(scheme))
            || base.matches('@').count() > 1
        {
            return Err(shape());
        }
        let (mut mode, mut authorities, mut pool_size, mut theirs) =
            (None, Vec::new(), USUAL_POOL_SIZE, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or_else(shape)?;
            let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
            match (name, &*value) {
                ("sslmode", "disable") => mode = Some(SslMode::Disable),
                ("sslmode", "require" | "verify-ca" | "verify-full") => {
                    mode = Some(SslMode::Require)
                }
                ("sslmode", "allow" | "prefer") | ("sslrootcert", "system") => {}
                ("sslrootcert", file) => authorities = net::read_authorities(Path::new(file))?,
                ("pool_size", size) => {
                    let size = size.parse().ok().filter(|size| (1..=500).contains(size));
                    pool_size = size.ok_or_else(|| invalid("pool_size must be from 1 to 500"))?;
                }
                _ => theirs.push(pair),
            }
        }
        base.parse::<Config>().map_err(|_| shape())?;
        let mut config: Config = format!("{base}?{}", theirs.join("&")).parse().map_err(|_| {
            invalid("an option after its ? is unknown or invalid; the usual ones are sslmode (disable or require), sslrootcert and pool_size")
        })?;
        // An unescaped `/` in a password leaves the rest of it in the name.
        if config.get_dbname().is_some_and(|name| name.contains('@')) {
            return Err(shape());
        }
        let shown = match config.get_hosts().first().ok_or_else(shape)? {
            Host::Tcp(name) => name.clone(),
            Host::Unix(folder) => folder.display().to_string(),
        };
        let shown = format!("{shown}/{}", config.get_dbname().unwrap_or_default());
        if let (None, Some(password)) = (config.get_password(), environment.get("PGPASSWORD")) {
            config.password(password);
        }
        let is_local = config.get_hosts().iter().all(is_on_this_machine) && authorities.is_empty();
        config.ssl_mode(mode.unwrap_or(if is_local { SslMode::Disable } else { SslMode::Require }));
        config.options(format!("{OPTIONS} {}", config.get_options().unwrap_or_default()));
        config.connect_timeout(Duration::from_secs(5));
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(net::verifying(&authorities)),
            pool_size,
            shown,
        })
    }
}

fn is_on_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address, InputError> {
        Address::parse(url, &Environment::default())
    }

    #[test]
    fn another_machine_is_reached_only_with_tls_unless_that_is_turned_off() {
        for (url, mode) in [
            ("postgres://u@db.example.com/d", SslMode::Require),
            ("postgres://u@db.example.com/d?sslmode=prefer", SslMode::Require),
            ("postgres://u@db.example.com/d?sslmode=disable", SslMode::Disable),
            ("postgresql://u@127.0.0.1:5433/d", SslMode::Disable),
            ("postgres:///d?host=/run/postgresql&pool_size=4", SslMode::Disable),
            ("postgres://u@localhost/d?sslmode=verify-full", SslMode::Require),
        ] {
            assert_eq!(parse(url).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn no_part_of_a_password_is_shown_however_it_is_mistyped() {
        for url in [
            "postgres://u:hun@ter2@h/d",
            "postgres://u:12/ter2@h/d",
            "postgres://u:hun?ter2@h/d",
            "mysql://u:hunter2@h",
            "postgres://u:hunter2@h/d",
        ] {
            let shown = parse(url).map_or_else(|error| error.to_string(), |address| address.shown);
            assert!(!shown.contains("hun") && !shown.contains("ter2"), "{shown}");
        }
    }
}
