//! Name resolution that applies the address rules, so that no name leads where a literal may not.

use std::net::IpAddr;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use super::{NetError, address};

/// Resolves names, and keeps only their public addresses.
pub(super) struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let name = name.as_str();
            let found = tokio::net::lookup_host((name, 0)).await?;
            let open = Vec::from_iter(found.filter(|found| address::is_public(found.ip())));
            if open.is_empty() {
                let why = format!("{name} has no public address, and no base_url names it");
                return Err(NetError::Forbidden(why).into());
            }
            Ok(Box::new(open.into_iter()) as Addrs)
        })
    }
}

/// The address to connect to for a protocol other than HTTP, under the same rules.
pub(crate) async fn public_address(origin: &url::Url) -> Result<IpAddr, NetError> {
    if let Some(why) = address::refusal(origin) {
        return Err(NetError::Forbidden(why));
    }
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
    async fn a_name_that_resolves_to_loopback_is_refused() {
        let refusal = PublicOnly.resolve("localhost".parse().unwrap()).await.err().unwrap();
        assert!(matches!(refusal.downcast_ref(), Some(NetError::Forbidden(_))));
    }
}
