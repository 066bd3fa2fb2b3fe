//! A way to a loopback server that can be cut, as by a network that drops everything.

use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::ClosedPort;
use crate::server::RUNTIME;

/// It passes bytes on until it is cut.
pub struct Relay {
    /// The one that it listens on.
    pub port: u16,
    is_cut: watch::Sender<bool>,
}

impl Relay {
    /// To another loopback port.
    pub fn start(to: u16) -> Self {
        let (listener, (is_cut, state)) = (ClosedPort::default().listen(), watch::channel(false));
        let port = listener.local_addr().expect("a bound socket").port();
        RUNTIME.spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let mut state = state.clone();
                tokio::spawn(async move {
                    let Ok(mut far) = TcpStream::connect(("127.0.0.1", to)).await else { return };
                    let _ = (near.set_nodelay(true), far.set_nodelay(true));
                    tokio::select! {
                        biased;
                        _ = state.wait_for(|&is_cut| is_cut) => {}
                        _ = copy_bidirectional(&mut near, &mut far) => return,
                    }
                    // Neither end is told, until the network is back.
                    let _ = state.wait_for(|&is_cut| !is_cut).await;
                });
            }
        });
        Self { port, is_cut }
    }

    /// Cuts it, or mends it.
    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}
