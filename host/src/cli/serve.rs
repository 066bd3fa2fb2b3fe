//! `host serve`.

use std::net::SocketAddr;

use anyhow::{Context as _, Result};
use tokio::net::TcpListener;

use super::session::Session;
use super::{Exit, Usage};
use crate::sandbox::CacheUse;
use crate::serve;
use crate::serve::Served;

pub(super) const USUAL_ADDRESS: &str = "127.0.0.1:8787";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Any address but loopback needs the secret ADMIN_KEY
    #[arg(long, value_name = "ADDRESS", default_value = USUAL_ADDRESS)]
    listen: SocketAddr,
}

pub(super) async fn run(session: &Session, Args { listen }: Args) -> Result<Exit> {
    let served = match session.whole_fleet() {
        Some(fleet) => {
            Served::Many { fleet: fleet.clone(), keys: fleet.operator_keys(&session.environment)? }
        }
        None => {
            let account = session.tenant()?.account.clone();
            if account.keys()?.is_open() && !listen.ip().is_loopback() {
                return Err(
                    Usage(format!("to listen on {listen}, set the secret ADMIN_KEY")).into()
                );
            }
            Served::One(account)
        }
    };
    super::allow_many_files();
    let stop = super::stop_signal()?;
    let listener =
        TcpListener::bind(listen).await.with_context(|| format!("cannot listen on {listen}"))?;
    anstream::println!("Serving at http://{}", listener.local_addr()?);
    if !serve::serve(
        served,
        session.sandbox(CacheUse::ReadWrite),
        listener,
        session.take_news(),
        stop,
    )
    .await
    {
        session.close();
        tracing::warn!("stopped in the middle of a cycle, which the next start does again");
        // Its thread must not outlive the runtime that it is waiting on.
        std::process::exit(Exit::Done as i32);
    }
    Ok(Exit::Done)
}
