//! Whom the client trusts, and when a certificate runs out.

use std::path::Path;
use std::sync::{Arc, Mutex};

use probehost_core::size::MIB;
use probehost_core::time::Time;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme, WantsVerifier,
};
use x509_cert::der::Decode;

use crate::platform::input::{InputError, Source};
use crate::platform::{files, locked};

pub(crate) type Authorities = Vec<CertificateDer<'static>>;

/// Reads a PEM file of authorities to trust beside the system's.
pub(crate) fn read_authorities(path: &Path) -> Result<Authorities, InputError> {
    authorities_in(path, Source::from_read(path.display(), files::read(path, 4 * MIB))?)
}

/// The same, for what came of reading that file.
pub(crate) fn authorities_in(path: &Path, pem: Option<Source>) -> Result<Authorities, InputError> {
    let error = |why: &str| InputError::new(path.display(), format!("the ca_file {why}"));
    let pem = pem.ok_or_else(|| error("does not exist"))?;
    let all: Result<Authorities, _> =
        CertificateDer::pem_slice_iter(pem.text().as_bytes()).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| error("must hold PEM certificates"))
}

/// The system's authorities, and these.
pub(super) fn trusting(extra: &Authorities) -> Arc<RootCertStore> {
    let mut all = RootCertStore::empty();
    all.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    all.add_parsable_certificates(extra.iter().cloned());
    Arc::new(all)
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds far faster")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For the mail library, which takes its cryptography from the process's default.
pub(crate) fn install_tls_provider() {
    let _ = provider().install_default();
}

/// For a client of another protocol than HTTP.
pub(crate) fn verifying(extra: &Authorities) -> ClientConfig {
    client_config().with_root_certificates(trusting(extra)).with_no_client_auth()
}

pub(super) fn client_config() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
}

/// Verifies as rustls does, and notes when one server's certificate runs out.
#[derive(Debug)]
pub(super) struct ExpiryWitness {
    /// `None` where no authority is trusted.
    verifier: Option<Arc<WebPkiServerVerifier>>,
    server: String,
    expiry: Mutex<Option<Time>>,
}

impl ExpiryWitness {
    pub(super) fn new(authorities: Arc<RootCertStore>, url: &url::Url) -> Self {
        let verifier = WebPkiServerVerifier::builder_with_provider(authorities, provider().into());
        let server = url.host_str().unwrap_or_default().trim_matches(['[', ']']).into();
        Self { verifier: verifier.build().ok(), server, expiry: Mutex::default() }
    }

    pub(super) fn expiry(&self) -> Option<Time> {
        *locked(&self.expiry)
    }

    fn verifier(&self) -> Result<&WebPkiServerVerifier, Error> {
        self.verifier.as_deref().ok_or(CertificateError::UnknownIssuer.into())
    }
}

impl ServerCertVerifier for ExpiryWitness {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verified = self.verifier()?.verify_server_cert(certificate, chain, name, ocsp, now)?;
        // The proxy's own certificate comes by here too.
        if name.to_str() == self.server {
            *locked(&self.expiry) = expiry(certificate);
        }
        Ok(verified)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier()?.verify_tls12_signature(message, by, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verifier()?.verify_tls13_signature(message, by, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}

pub(super) fn expiry(certificate: &[u8]) -> Option<Time> {
    let certificate = x509_cert::Certificate::from_der(certificate).ok()?;
    let end = certificate.tbs_certificate.validity.not_after.to_unix_duration();
    Some(Time::from_epoch(end.as_secs().try_into().ok()?))
}
