//! Email, through an SMTP server.

use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::client::{Certificate, TlsParameters};
use probehost_core::alerts::Attempt;

use super::notification::Notification;
use super::smtp::{Security, Server};
use super::{Channel, Kind, Manner};
use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::net::Reach;
use crate::platform::secrets::SecretName;
use crate::platform::{Context, net};

pub(super) const KIND: Kind = Kind {
    name: "email",
    keys: &["host", "port", "tls", "from", "to", "username", "secret"],
    manner: Manner::Plain,
    read: |node| Ok(Channel::Email(Box::new(Email::read(node)?))),
};

#[derive(Debug)]
pub(super) struct Email {
    host: String,
    port: u16,
    security: Security,
    from: Mailbox,
    to: Vec<Mailbox>,
    login: Option<(String, SecretName)>,
}

impl Email {
    fn read(node: Node<'_>) -> Result<Self, InputError> {
        let host: String = node.required("host", "\"smtp.example.com\"")?;
        let port = node
            .get("port")?
            .map(|port| port.number(1.0..=65535.0))
            .transpose()?
            .map(|port| port as u16);
        let security = node.field("tls")?.unwrap_or(match port {
            Some(465) => Security::Tls,
            _ if origin("http", &host, 25).is_ok_and(|url| net::is_loopback(&url)) => {
                Security::None
            }
            _ => Security::StartTls,
        });
        let usual_port = match security {
            Security::StartTls => 587,
            Security::Tls => 465,
            Security::None => 25,
        };
        let secret = node.field("secret")?.unwrap_or(SecretName::known("SMTP_PASSWORD"));
        Ok(Self {
            host,
            port: port.unwrap_or(usual_port),
            security,
            from: node.required("from", "\"monitor@example.com\"")?,
            to: node.required("to", "[\"ops@example.com\"]")?,
            login: node.field("username")?.map(|user| (user, secret)),
        })
    }

    /// The secret that it logs in with, even if its entry names none.
    pub(super) fn key(&self) -> Option<&SecretName> {
        self.login.as_ref().map(|(_, name)| name)
    }

    pub(super) async fn send(&self, context: &Context, notification: &Notification<'_>) -> Attempt {
        let send = async {
            let unusable = |why| Attempt::Refused(format!("cannot be used: {why}"));
            let server = self.server(context).await.map_err(unusable)?;
            let mail = self.compose(notification).map_err(|error| unusable(error.to_string()))?;
            Ok(server.send(&mail, &context.secrets).await)
        };
        match tokio::time::timeout_at(context.delivery_deadline(), send).await {
            Ok(Ok(attempt) | Err(attempt)) => attempt,
            Err(_) => {
                Attempt::Later { why: "did not answer in time".into(), wait: 0, in_doubt: true }
            }
        }
    }

    fn compose(
        &self,
        notification: &Notification<'_>,
    ) -> Result<lettre::Message, lettre::error::Error> {
        let mail = lettre::Message::builder()
            .from(self.from.clone())
            .subject(notification.title())
            .message_id(Some(format!("<{}@{}>", notification.id(), self.from.email.domain())))
            .header(ContentType::TEXT_PLAIN);
        self.to.iter().cloned().fold(mail, |mail, to| mail.to(to)).body(notification.plain())
    }

    async fn server(&self, context: &Context) -> Result<Server, String> {
        // The address rules know only the web's origins, so the server is put to them as one.
        let scheme = if self.security == Security::None { "http" } else { "https" };
        let origin = origin(scheme, &self.host, self.port)
            .map_err(|error| format!("its host has an {error}"))?;
        let host = match context.home.reach(&origin, None)? {
            Reach::Named => self.host.clone(),
            Reach::Public => {
                net::public_address(&origin).await.map_err(|error| error.to_string())?.to_string()
            }
        };
        let tls = (self.security != Security::None).then(|| self.tls(context)).transpose()?;
        let login = match &self.login {
            Some((user, name)) => Some((user.clone(), context.secrets.require(name)?)),
            None => None,
        };
        // Relays such as Google's know a sender by the domain that it greets them with.
        let greeting = self.from.email.domain().into();
        Ok(Server { host, port: self.port, security: self.security, tls, login, greeting })
    }

    fn tls(&self, context: &Context) -> Result<TlsParameters, String> {
        net::install_tls_provider();
        let extra = context.network.extra_authorities().iter();
        extra
            .filter_map(|der| Certificate::from_der(der.to_vec()).ok())
            .fold(TlsParameters::builder(self.host.clone()), |builder, authority| {
                builder.add_root_certificate(authority)
            })
            .build_rustls()
            .map_err(|error| error.to_string())
    }
}

fn origin(scheme: &str, host: &str, port: u16) -> Result<url::Url, url::ParseError> {
    let host = match host.parse::<std::net::Ipv6Addr>() {
        Ok(address) => url::Host::Ipv6(address),
        Err(_) => url::Host::parse(host)?,
    };
    format!("{scheme}://{host}:{port}").parse()
}

impl FromNode for Security {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        match node.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "starttls" => Ok(Self::StartTls),
            "tls" | "ssl" => Ok(Self::Tls),
            "none" => Ok(Self::None),
            _ if bool::from_node(node) == Ok(false) => Ok(Self::None),
            _ => Err(node.expected("starttls, tls or none", "\"starttls\"")),
        }
    }
}

impl FromNode for Mailbox {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        node.text()?.parse().map_err(|_| node.expected("an email address", "\"ops@example.com\""))
    }
}
