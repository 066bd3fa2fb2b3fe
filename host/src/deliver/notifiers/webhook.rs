//! Any address that takes JSON, signed if the entry names a secret.

use http::HeaderName;

use super::notification::Notification;
use super::web::{Address, Web};
use super::{Channel, Kind, Manner, web};
use crate::platform::net::Request;
use crate::platform::secrets::SecretName;
use crate::platform::{Context, clock};

pub(super) const KIND: Kind = Kind {
    name: "webhook",
    keys: &["url", "url_secret", "signing_secret", "secret"],
    manner: Manner::Plain,
    read: |node| {
        let (signing, key) = (node.field("signing_secret")?, node.field("secret")?);
        Ok(Channel::Web(Box::new(Webhook { address: Address::read(node)?, signing, key })))
    },
};

#[derive(Debug)]
struct Webhook {
    address: Address,
    signing: Option<SecretName>,
    key: Option<SecretName>,
}

impl Web for Webhook {
    fn requests(
        &self,
        context: &Context,
        notification: &Notification<'_>,
    ) -> Result<Vec<Request>, String> {
        let mut request =
            web::post(context, self.address.url(context)?, None, &notification.to_json())?;
        if let Some(name) = &self.signing {
            let sent_at = clock::now().epoch();
            let signature = context
                .secrets
                .require(name)?
                .sign(&[format!("{sent_at}.").as_bytes(), &request.body]);
            request.headers.extend([
                (HeaderName::from_static("x-probehost-timestamp"), sent_at.into()),
                (
                    HeaderName::from_static("x-probehost-signature"),
                    format!("sha256={signature}").parse().expect("it is hexadecimal"),
                ),
            ]);
        }
        Ok(vec![web::with_bearer(request, context, self.key.as_ref())?])
    }
}
