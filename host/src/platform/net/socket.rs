//! WebSockets, opened through the HTTP client so that its proxies and address rules apply.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use http::header;
use http::header::HeaderValue;
use probehost_core::size::MIB;
use tokio::time::{Instant, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Message, handshake};

use super::{NetError, Network, Request, within};

/// After this long with nothing, the server is asked whether it is still there.
const QUIET: Duration = Duration::from_secs(30);

pub(crate) struct Socket(WebSocketStream<reqwest::Upgraded>);

impl Network {
    /// `request` is a GET of the `http` or `https` form of the address.
    pub(crate) async fn open_socket(
        &self,
        mut request: Request,
        deadline: Instant,
    ) -> Result<Socket, NetError> {
        let key = handshake::client::generate_key();
        request.headers.extend([
            (header::CONNECTION, HeaderValue::from_static("upgrade")),
            (header::UPGRADE, HeaderValue::from_static("websocket")),
            (header::SEC_WEBSOCKET_VERSION, 13.into()),
            (header::SEC_WEBSOCKET_KEY, key.parse().expect("it is base64")),
        ]);
        let response = self.send(&request, deadline, 0).await?;
        if response.header("sec-websocket-accept")
            != Some(handshake::derive_accept_key(key.as_bytes()))
        {
            return Err(NetError::Interrupted(format!(
                "it answered {}",
                response.status().as_u16()
            )));
        }
        let config = WebSocketConfig::default()
            .read_buffer_size(4096)
            .max_message_size(Some(MIB))
            .max_frame_size(Some(MIB));
        let stream = within(deadline, response.inner.upgrade())
            .await?
            .map_err(|error| lost(error.without_url()))?;
        Ok(Socket(WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await))
    }
}

impl Socket {
    /// The next text. A connection that has closed or gone dead is an error.
    pub(crate) async fn receive(&mut self) -> Result<String, NetError> {
        let mut asked = false;
        loop {
            match timeout(QUIET, self.0.next()).await {
                Ok(Some(Ok(Message::Text(text)))) => return Ok(text.as_str().into()),
                Ok(None | Some(Ok(Message::Close(_)))) => return Err(lost("it was closed")),
                Ok(Some(Ok(_))) => asked = false,
                Ok(Some(Err(error))) => return Err(lost(error)),
                Err(_) if asked => return Err(NetError::Timeout),
                Err(_) => {
                    self.send(Message::Ping(Default::default())).await?;
                    asked = true;
                }
            }
        }
    }

    pub(crate) async fn send(&mut self, message: impl Into<Message>) -> Result<(), NetError> {
        timeout(QUIET, self.0.send(message.into()))
            .await
            .map_err(|_| NetError::Timeout)?
            .map_err(lost)
    }
}

fn lost(why: impl ToString) -> NetError {
    NetError::Interrupted(why.to_string())
}
