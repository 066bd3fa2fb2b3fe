//! An ntfy topic.

use probehost_core::subject::Status;
use probehost_core::words;
use serde_json::json;

use super::notification::Notification;
use super::web::{Address, Web};
use super::{Channel, Kind, Manner, web};
use crate::platform::Context;
use crate::platform::net::Request;
use crate::platform::secrets::SecretName;

/// A longer message would be turned into an attachment.
const MAX_MESSAGE: usize = 4000;

pub(super) const KIND: Kind = Kind {
    name: "ntfy",
    keys: &["url", "url_secret", "secret"],
    manner: Manner::Plain,
    read: |node| {
        Ok(Channel::Web(Box::new(Ntfy {
            address: Address::read(node)?,
            key: node.field("secret")?,
        })))
    },
};

#[derive(Debug)]
struct Ntfy {
    address: Address,
    key: Option<SecretName>,
}

impl Web for Ntfy {
    fn requests(
        &self,
        context: &Context,
        notification: &Notification<'_>,
    ) -> Result<Vec<Request>, String> {
        // JSON goes to the server's top, and names the topic inside.
        let mut url = self.address.url(context)?;
        let path = url.path().trim_end_matches('/').to_owned();
        let (top, topic) = path.rsplit_once('/').ok_or("its address must end in a topic")?;
        url.set_path(&format!("{top}/"));
        let body = json!({
            "topic": topic,
            "title": notification.title(),
            "message": words::cut(&notification.plain(), MAX_MESSAGE),
            "priority": if notification.trouble() == Some(Status::Broken) { 4 } else { 3 },
        });
        let request = web::post(context, url, Some("https://ntfy.sh"), &body)?;
        Ok(vec![web::with_bearer(request, context, self.key.as_ref())?])
    }
}
