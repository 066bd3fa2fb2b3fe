//! One SMTP conversation. Each recipient is offered alone, so that a wrong one stops no other.

use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailBodyParameter, MailParameter};
use lettre::{Address, Message};
use probehost_core::alerts::Attempt;

use crate::platform::secrets::{Secret, Secrets};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Security {
    StartTls,
    Tls,
    None,
}

pub(super) struct Server {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) security: Security,
    pub(super) tls: Option<TlsParameters>,
    pub(super) login: Option<(String, Secret)>,
    /// The name that we give for ourselves.
    pub(super) greeting: String,
}

impl Server {
    pub(super) async fn send(self, mail: &Message, secrets: &Secrets) -> Attempt {
        let refusals = match self.converse(mail).await {
            Ok(refusals) => refusals,
            Err(error) => {
                let said = secrets.scrub(error.to_string());
                return match error.is_permanent() {
                    true => Attempt::Refused(format!("was refused: {said}")),
                    false => {
                        let in_doubt = !error.is_transient();
                        Attempt::Later { why: format!("failed: {said}"), wait: 0, in_doubt }
                    }
                };
            }
        };
        let each = refusals.iter().map(|(to, error)| format!("{to}: {error}"));
        let why = format!("was refused for {}", secrets.scrub(Vec::from_iter(each).join("; ")));
        if refusals.is_empty() {
            Attempt::Delivered(None)
        } else if refusals.len() < mail.envelope().to().len() {
            Attempt::Partly(why)
        } else if refusals.iter().all(|(_, error)| error.is_permanent()) {
            Attempt::Refused(why)
        } else {
            Attempt::Later { why, wait: 0, in_doubt: false }
        }
    }

    /// Gives the recipients that the server refused. The mail has gone to any others.
    async fn converse(self, mail: &Message) -> Result<Vec<(&Address, Error)>, Error> {
        let mut connection = self.connect().await?;
        let (envelope, offers) = (mail.envelope(), connection.server_info());
        let mut parameters = Vec::new();
        if offers.supports_feature(Extension::EightBitMime) {
            parameters.push(MailParameter::Body(MailBodyParameter::EightBitMime));
        }
        if envelope.to().iter().chain(envelope.from()).any(|each| !each.to_string().is_ascii()) {
            parameters.push(MailParameter::SmtpUtfEight);
        }
        connection.command(Mail::new(envelope.from().cloned(), parameters)).await?;

        let mut refusals = Vec::new();
        for to in envelope.to() {
            match connection.command(Rcpt::new(to.clone(), Vec::new())).await {
                Ok(_) => {}
                Err(error) if error.status().is_some() => refusals.push((to, error)),
                Err(error) => return Err(error),
            }
        }
        if refusals.len() < envelope.to().len() {
            connection.command(Data).await?;
            connection.message(&mail.formatted()).await?;
        }
        connection.abort().await;
        Ok(refusals)
    }

    async fn connect(self) -> Result<AsyncSmtpConnection, Error> {
        let us = ClientId::Domain(self.greeting);
        let (at_once, after_greeting) =
            if self.security == Security::Tls { (self.tls, None) } else { (None, self.tls) };
        let address = (self.host.as_str(), self.port);
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(address, None, &us, at_once, None).await?;
        if let Some(tls) = after_greeting {
            connection.starttls(tls, &us).await?;
        }
        if let Some((user, password)) = self.login {
            let credentials = Credentials::new(user, password.expose().into());
            connection.auth(DEFAULT_MECHANISMS, &credentials).await?;
        }
        Ok(connection)
    }
}
