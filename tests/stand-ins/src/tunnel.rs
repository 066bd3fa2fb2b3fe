//! A proxy that answers every `CONNECT` with a tunnel to one server on loopback.

use std::io;
use std::sync::{Arc, Mutex};

use axum::serve::Listener;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;

use crate::ClosedPort;
use crate::server::RUNTIME;
use crate::tls::TlsListener;

type Heads = Arc<Mutex<Vec<String>>>;

/// It stops accepting connections when it is dropped.
pub struct Tunnel {
    url: String,
    heads: Heads,
    task: AbortHandle,
}

impl Tunnel {
    /// A name that never resolves, and that the stand-ins' certificates are good for.
    pub const NAME: &str = "vendor.invalid";

    /// Leads to the server that has this URL.
    pub fn start(server: &str) -> Self {
        let port = ClosedPort::default();
        Self::serve(port.url(), port.listen(), server)
    }

    /// The same, but it is itself reached over TLS. Also gives its certificate as PEM.
    pub fn start_tls(server: &str) -> (Self, String) {
        let port = ClosedPort::default();
        let url = port.url().replace("http", "https");
        let (listener, certificate) = TlsListener::new(port.listen());
        (Self::serve(url, listener, server), certificate)
    }

    /// Such as `http://127.0.0.1:4000`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The request line and headers of each `CONNECT` so far.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }

    fn serve(url: String, mut listener: impl Listener, server: &str) -> Self {
        let address = server.rsplit('/').next().expect("a URL").to_owned();
        let heads = Heads::default();
        let seen = heads.clone();
        let task = RUNTIME.spawn(async move {
            loop {
                tokio::spawn(join(listener.accept().await.0, address.clone(), seen.clone()));
            }
        });
        Self { url, heads, task: task.abort_handle() }
    }
}

async fn join(
    client: impl AsyncRead + AsyncWrite + Unpin,
    address: String,
    heads: Heads,
) -> io::Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await? > "\r\n".len() {}
    heads.lock().unwrap().push(head);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(address).await?).await?;
    Ok(())
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.task.abort();
    }
}
