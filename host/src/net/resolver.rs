//! Name resolution that applies the address rules, so that no name leads where a literal may not.

use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper_util::client::legacy::connect::dns::Name;
use tower_service::Service;

use super::{BoxError, NetError, Reach, address};

/// Resolves names, and keeps only the addresses that are within its reach.
#[derive(Clone)]
pub(super) struct Resolver(pub(super) Reach);

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let is_named = self.0 == Reach::Named;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let open = Vec::from_iter(found.filter(|it| is_named || address::is_public(it.ip())));
            if open.is_empty() {
                let why = format!("{name} has no public address, and no base_url names it");
                return Err(NetError::Forbidden(why).into());
            }
            Ok(open.into_iter())
        })
    }
}

/// The address to connect to for a protocol other than HTTP, under the same rules.
pub(crate) async fn public_address(origin: &url::Url) -> Result<IpAddr, NetError> {
    address::refusal(origin).map_or(Ok(()), |why| Err(NetError::Forbidden(why)))?;
    let host = origin.host_str().unwrap_or_default();
    let found = tokio::net::lookup_host(format!("{host}:0")).await;
    let found = found.map_err(|error| NetError::Unreachable(error.to_string()))?;
    let open = found.map(|found| found.ip()).find(|&found| address::is_public(found));
    open.ok_or_else(|| NetError::Forbidden(format!("{host} has no public address")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_resolves_to_loopback_is_refused_unless_the_operator_named_it() {
        let resolve = |reach| Resolver(reach).call("localhost".parse().unwrap());
        let refusal = resolve(Reach::Public).await.err().unwrap();
        assert!(matches!(refusal.downcast_ref(), Some(NetError::Forbidden(_))));
        assert!(resolve(Reach::Named).await.is_ok());
    }
}
