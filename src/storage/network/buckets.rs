//! `s3://` and `gs://`, set up by the environment variables that `object_store` reads.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path;
use object_store::{ClientConfigKey, Error, GetOptions, ObjectStore, RetryConfig};

use super::lenient::LenientConnector;
use super::transfer::{SILENCE, with_causes};
use crate::storage::store::{FileState, Reply};

pub type Bucket = Arc<dyn ObjectStore>;

/// The default would fail a large range on a slow line, however steadily its bytes came.
const LONGEST_REQUEST: &str = "10min";

/// Every store's requests are retried alike, by its caller.
fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

fn timeouts() -> [(ClientConfigKey, String); 2] {
    [
        (ClientConfigKey::Timeout, LONGEST_REQUEST.to_owned()),
        (ClientConfigKey::ReadTimeout, format!("{}s", SILENCE.as_secs())),
    ]
}

pub fn connect_to_s3(name: &str) -> io::Result<Bucket> {
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(no_retries());
    for (key, value) in timeouts() {
        builder = builder.with_config(AmazonS3ConfigKey::Client(key), value);
    }
    // Whoever names such an endpoint means to use it.
    let is_plain = |key| builder.get_config_value(key).is_some_and(|url| url.starts_with("http://"));
    if is_plain(&AmazonS3ConfigKey::Endpoint) || is_plain(&AmazonS3ConfigKey::S3Endpoint) {
        builder = builder.with_allow_http(true);
    }
    Ok(Arc::new(builder.with_http_connector(LenientConnector).build().map_err(invalid)?))
}

pub fn connect_to_google(name: &str) -> io::Result<Bucket> {
    let mut builder = GoogleCloudStorageBuilder::from_env().with_bucket_name(name).with_retry(no_retries());
    for (key, value) in timeouts() {
        builder = builder.with_config(GoogleConfigKey::Client(key), value);
    }
    Ok(Arc::new(builder.with_http_connector(LenientConnector).build().map_err(invalid)?))
}

/// The path of an object or a folder, from the place in its URL.
pub fn path_of(place: &str) -> io::Result<Path> {
    Path::parse(place.split_once('/').map_or("", |(_bucket, key)| key)).map_err(invalid)
}

/// Fetches up to `len` bytes from `offset` on.
pub async fn read(bucket: Bucket, path: Path, offset: u64, len: usize) -> io::Result<(Reply, Vec<u8>)> {
    let options = GetOptions::new().with_range(Some(offset..offset + len as u64));
    let response = bucket.get_opts(&path, options).await.map_err(failure)?;
    let about = &response.meta;
    let version = about.e_tag.clone().unwrap_or_else(|| about.last_modified.to_string());
    let state = FileState { size: about.size, version: Some(version) };
    let body = response.bytes().await.map_err(failure)?;
    if body.len() > len {
        return Err(io::Error::new(ErrorKind::Unsupported, "more came than the range that was asked for"));
    }
    Ok((Reply { len: body.len(), state: Some(state) }, body.into()))
}

pub async fn list(bucket: Bucket, folder: Path) -> io::Result<Vec<String>> {
    let listing = bucket.list_with_delimiter(Some(&folder)).await.map_err(failure)?;
    let files = listing.objects.iter().map(|object| &object.location);
    // Some tools mark a folder with an empty object of the same name.
    let inside = files.chain(&listing.common_prefixes).filter(|path| **path != folder);
    Ok(inside.filter_map(Path::filename).map(str::to_owned).collect())
}

fn failure(error: Error) -> io::Error {
    match error {
        Error::NotFound { .. } => io::Error::new(ErrorKind::NotFound, "there is no such file"),
        // The server's own words may quote the key and the session's token.
        Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => {
            io::Error::new(ErrorKind::PermissionDenied, "the server denies access")
        }
        error => {
            let message = with_causes(&error);
            let before_the_document = message.split('<').next().unwrap_or_default();
            io::Error::other(before_the_document.trim_end_matches([':', ' ']))
        }
    }
}

fn invalid(error: impl std::error::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, error.to_string())
}
