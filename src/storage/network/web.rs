//! `http://` and `https://`.
//!
//! This uses the transport beneath `object_store`, whose own HTTP store hides the status and the headers.

use std::io::{self, ErrorKind};

use reqwest::Client;
use reqwest::header::{ACCEPT_ENCODING, RANGE};

use super::transfer::{SILENCE, with_causes};
use crate::storage::store::Reply;

pub fn connect() -> io::Result<Client> {
    let builder = || {
        let builder = Client::builder().user_agent(concat!("h5frames/", env!("CARGO_PKG_VERSION")));
        // A redirection must not tell another host the query. Several connections are faster than one of HTTP/2.
        builder.referer(false).http1_only().connect_timeout(SILENCE).read_timeout(SILENCE)
    };
    // A system without certificates can still use plain HTTP.
    builder().build().or_else(|_| builder().tls_certs_only([]).build()).map_err(failure)
}

/// Fetches up to `len` bytes from `offset` on.
pub async fn read(client: Client, url: String, offset: u64, len: usize) -> io::Result<(Reply, Vec<u8>)> {
    let range = format!("bytes={offset}-{}", offset + len as u64 - 1);
    let request = client.get(url).header(RANGE, range).header(ACCEPT_ENCODING, "identity");
    let mut response = request.send().await.map_err(failure)?;
    let mut body = Vec::with_capacity(len);
    while response.status().is_success()
        && body.len() <= len
        && let Some(piece) = response.chunk().await.map_err(failure)?
    {
        body.extend_from_slice(&piece);
    }
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let reply = Reply::of_http(offset, len, response.status().as_u16(), header, body.len())?;
    Ok((reply, body))
}

fn failure(error: reqwest::Error) -> io::Error {
    let kind =
        if error.is_builder() || error.is_redirect() { ErrorKind::InvalidInput } else { ErrorKind::Other };
    io::Error::new(kind, with_causes(&error.without_url()))
}
