//! Getting `object_store` to take a range that comes with the status 200, as every range from rclone's S3 does.
//!
//! It still checks that the range is the one that it asked for.

use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_LENGTH, CONTENT_RANGE, HeaderMap, HeaderValue, RANGE};

#[derive(Debug)]
pub struct LenientConnector;

#[derive(Debug)]
struct LenientClient(HttpClient);

impl HttpConnector for LenientConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(LenientClient(ReqwestConnector::default().connect(options)?)))
    }
}

#[async_trait::async_trait]
impl HttpService for LenientClient {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_for_a_range = request.headers().contains_key(RANGE);
        let mut response = self.0.execute(request).await?;
        if is_for_a_range
            && response.status() == StatusCode::OK
            && let Some(range) = range_sent(response.headers())
        {
            *response.status_mut() = StatusCode::PARTIAL_CONTENT;
            response.headers_mut().insert(CONTENT_RANGE, range);
        }
        Ok(response)
    }
}

/// An answer that names no range holds the whole object.
fn range_sent(headers: &HeaderMap) -> Option<HeaderValue> {
    if let Some(range) = headers.get(CONTENT_RANGE) {
        return Some(range.clone());
    }
    let size: u64 = headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()?;
    format!("bytes 0-{}/{size}", size.checked_sub(1)?).parse().ok()
}
