//! An open connection of any kind, and what is known about its far end.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::MaybeHttpsStream;
use hyper_util::client::legacy::connect::{Connected, Connection};

pub(super) trait Stream: Read + Write + Send + Unpin + 'static {}

impl<T: Read + Write + Send + Unpin + 'static> Stream for T {}

/// The server's own, as DER. Each of its responses carries it as an extension.
#[derive(Clone)]
pub(super) struct Certificate(pub(super) Arc<[u8]>);

pub(super) struct Wire {
    stream: Box<dyn Stream>,
    certificate: Option<Certificate>,
    /// The far end passes requests on, and must be told whole addresses.
    is_proxy: bool,
}

impl Wire {
    pub(super) fn to_server(stream: MaybeHttpsStream<impl Stream>) -> Self {
        let chain = match &stream {
            MaybeHttpsStream::Https(tls) => tls.inner().get_ref().1.peer_certificates(),
            MaybeHttpsStream::Http(_) => None,
        };
        let certificate = chain.and_then(<[_]>::first).map(|der| Certificate(der[..].into()));
        Self { stream: Box::new(stream), certificate, is_proxy: false }
    }

    pub(super) fn to_proxy(stream: impl Stream) -> Self {
        Self { stream: Box::new(stream), certificate: None, is_proxy: true }
    }
}

impl Connection for Wire {
    fn connected(&self) -> Connected {
        let connected = Connected::new().proxy(self.is_proxy);
        match &self.certificate {
            Some(certificate) => connected.extra(certificate.clone()),
            None => connected,
        }
    }
}

impl Read for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

/// Writes are not vectored: a request is small, and is best sent as one piece.
impl Write for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
