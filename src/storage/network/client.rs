//! Choosing the client for a URL, and keeping its connections.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use super::buckets::{self, Bucket};
use super::reactor::Reactor;
use super::web;
use crate::lock::lock;
use crate::storage::store::{Reply, Store, cannot_list};
use crate::url::Url;

/// The store for `http(s)://`, `s3://` and `gs://`. It starts nothing until it is used.
#[derive(Default)]
pub struct Network(Mutex<Option<Connections>>);

struct Connections {
    process: u32,
    reactor: Arc<Reactor>,
    /// By the scheme, and the name of any bucket.
    clients: HashMap<String, Client>,
}

#[derive(Clone)]
enum Client {
    Web(reqwest::Client),
    Bucket(Bucket),
}

impl Network {
    fn client_for(&self, url: Url) -> io::Result<(Arc<Reactor>, Client)> {
        if url.is_chain() {
            return Err(unsupported());
        }
        let mut known = lock(&self.0);
        forget_if_inherited(&mut known);
        let connections = match &mut *known {
            Some(connections) => connections,
            None => known.insert(Connections::new()?),
        };
        let key = if url.is_web() { "http".to_owned() } else { format!("{}://{}", url.scheme, url.host()) };
        let client = match connections.clients.get(&key) {
            Some(client) => client.clone(),
            None => connections.clients.entry(key).or_insert(connect(url)?).clone(),
        };
        Ok((connections.reactor.clone(), client))
    }
}

impl Connections {
    fn new() -> io::Result<Self> {
        // This fails, and changes nothing, if the program has chosen its cryptography already.
        #[allow(deprecated, reason = "the other provider takes minutes to compile")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(Self { process: std::process::id(), reactor: Reactor::start()?.into(), clients: HashMap::new() })
    }
}

/// A forked child has no reactor, and must neither use nor close its parent's connections.
fn forget_if_inherited(connections: &mut Option<Connections>) {
    std::mem::forget(connections.take_if(|connections| connections.process != std::process::id()));
}

impl Drop for Network {
    fn drop(&mut self) {
        forget_if_inherited(&mut lock(&self.0));
    }
}

fn connect(url: Url) -> io::Result<Client> {
    match url.scheme {
        _ if url.is_web() => web::connect().map(Client::Web),
        "s3" | "gs" if url.host().contains([':', '@']) => Err(io::Error::new(
            ErrorKind::InvalidInput,
            "a bucket's credentials come from the environment, not its URL",
        )),
        "s3" => buckets::connect_to_s3(url.host()).map(Client::Bucket),
        "gs" => buckets::connect_to_google(url.host()).map(Client::Bucket),
        _ => Err(unsupported()),
    }
}

fn unsupported() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "a URL must be a single one of http, https, s3 or gs")
}

impl Store for Network {
    fn read(&self, url: &str, offset: u64, buffer: &mut [u8]) -> io::Result<Reply> {
        let url = Url::of(url).ok_or_else(unsupported)?;
        let (reactor, client) = self.client_for(url)?;
        let len = buffer.len();
        let (reply, body) = match client {
            Client::Web(client) => reactor.wait_for(web::read(client, url.text.to_owned(), offset, len))?,
            Client::Bucket(bucket) => {
                reactor.wait_for(buckets::read(bucket, buckets::path_of(url.place)?, offset, len))?
            }
        };
        buffer[..body.len()].copy_from_slice(&body);
        Ok(reply)
    }

    fn list(&self, url: &str) -> io::Result<Vec<String>> {
        let url = Url::of(url).ok_or_else(unsupported)?;
        match self.client_for(url)? {
            (_, Client::Web(_)) => Err(cannot_list()),
            (reactor, Client::Bucket(bucket)) => {
                reactor.wait_for(buckets::list(bucket, buckets::path_of(url.place)?))
            }
        }
    }
}
