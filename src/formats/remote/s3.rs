//! S3 objects to signed requests, and prefixes to their entries.
//!
//! object_store signs. Its own requests are not used, since its paths cannot hold every key.

use super::aws_credentials;
use super::aws_profile::Profile;
use super::client::Client;
use super::environment::{is_switched_on, lock, variable};
use super::names::{RemoteEntry, S3_SCHEME, reveal};
use super::request::{ESCAPED, ESCAPED_IN_PATH, Resource, Target, fetch_listing};
use super::retry::Failure;
use crate::base::error::{Error, Result};
use object_store::aws::AwsAuthorizer;
use object_store::client::{HttpRequest, HttpRequestBody};
use percent_encoding::utf8_percent_encode;
use reqwest::{Method as HttpMethod, Response};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use url::Url;

const ANONYMOUS: &str = "; no credentials were sent: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                         or INFOREG_AWS_METADATA=1 to use this machine's role";
const SIGNED: &str =
    "; the request was signed: check the credentials, or set AWS_SKIP_SIGNATURE=true for a public bucket";

/// The regions that servers have named, by the endpoint and the bucket.
static REGIONS: Mutex<BTreeMap<(Option<String>, String), String>> = Mutex::new(BTreeMap::new());

/// An object, or with a `query` and no key a page of the bucket's listing.
pub(super) struct S3Request {
    bucket: String,
    key: String,
    query: Option<String>,
    /// The endpoint and the region of the last try.
    tried: std::cell::RefCell<(Option<String>, String)>,
}

impl S3Request {
    pub fn new(name: &Path) -> Result<Self> {
        let url = name.to_string_lossy();
        if reveal(name) != url {
            return Err(Error::input("give S3's keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the URL"));
        }
        let rest = &url[S3_SCHEME.len()..];
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
            return Err(Error::input("expected s3://BUCKET/KEY"));
        }
        // A URL resolves these, and would name another object.
        if rest.split('/').any(|part| matches!(part, "." | "..")) {
            return Err(Error::input("a key with a part `.` or `..` cannot be fetched"));
        }
        Ok(Self { bucket: bucket.to_owned(), key: key.to_owned(), query: None, tried: Default::default() })
    }

    fn url(&self, endpoint: Option<&str>, region: &str) -> Result<Url> {
        let bucket = &self.bucket;
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let base =
            match (endpoint.map(|url| url.trim_end_matches('/')), is_switched_on("AWS_VIRTUAL_HOSTED_STYLE_REQUEST")) {
                (Some(endpoint), true) => endpoint.to_owned(),
                (Some(endpoint), false) => format!("{endpoint}/{bucket}"),
                (None, true) => format!("https://{bucket}.s3.{region}.{domain}"),
                (None, false) => format!("https://s3.{region}.{domain}/{bucket}"),
            };
        let url = match &self.query {
            Some(query) => format!("{base}?{query}"),
            None => format!("{base}/{}", utf8_percent_encode(&self.key, ESCAPED_IN_PATH)),
        };
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| Error::input("AWS_ENDPOINT_URL must start with https:// or http://, and name a host"))
    }
}

/// A region becomes part of a host's name.
fn is_region(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

impl Resource for S3Request {
    fn target(&self, method: &HttpMethod) -> Result<Target> {
        let profile = Profile::load()?;
        let setting = |variables: &[&str], keys: &[&str]| {
            variables.iter().find_map(|name| variable(name)).or_else(|| keys.iter().find_map(|key| profile.get(key)))
        };
        let endpoint =
            setting(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"], &["s3.endpoint_url", "endpoint_url"]);
        let named = lock(&REGIONS).get(&(endpoint.clone(), self.bucket.clone())).cloned();
        let region = named.or_else(|| setting(&["AWS_REGION", "AWS_DEFAULT_REGION"], &["region"]));
        let region = region.unwrap_or_else(|| "us-east-1".to_owned());
        if !is_region(&region) {
            return Err(Error::input(format_args!("{region:.40?} is no AWS region")));
        }
        let url = self.url(endpoint.as_deref(), &region)?;
        self.tried.replace((endpoint, region.clone()));
        let client = Client::shared()?;
        let Some(provider) = aws_credentials::find(&client.aws_credentials, &profile)? else {
            return Ok(Target { url, credentials: Default::default(), advice: Some(ANONYMOUS) });
        };
        let keys = client.wait_for(provider.keys())??;
        // The signer would panic.
        if !keys
            .key_id
            .bytes()
            .chain(keys.token.iter().flat_map(|token| token.bytes()))
            .all(|byte| byte.is_ascii_graphic())
        {
            return Err(Error::input("an AWS key id or session token must be ASCII without spaces"));
        }
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = method.clone();
        *request.uri_mut() = url.as_str().parse().map_err(Error::input)?;
        let signer = AwsAuthorizer::new(&keys, "s3", &region).with_request_payer(is_switched_on("AWS_REQUEST_PAYER"));
        signer.try_authorize(&mut request, None).map_err(Error::failure)?;
        Ok(Target { url, credentials: std::mem::take(request.headers_mut()), advice: Some(SIGNED) })
    }

    /// S3 refuses a request to the wrong region, and names the right one.
    fn corrects_target(&self, response: &Response) -> bool {
        let (endpoint, tried) = self.tried.take();
        let named = response.headers().get("x-amz-bucket-region").and_then(|value| value.to_str().ok());
        let Some(region) = named.filter(|named| *named != tried && is_region(named)) else { return false };
        lock(&REGIONS).insert((endpoint, self.bucket.clone()), region.to_owned());
        true
    }
}

/// Whether `name` is a whole bucket, or a prefix with its last slash.
pub(super) fn is_folder(name: &Path) -> bool {
    let url = name.to_string_lossy();
    url.ends_with('/') || !url[S3_SCHEME.len()..].contains('/')
}

/// A page of `ListObjectsV2`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ObjectListing {
    #[serde(default)]
    contents: Vec<Listed>,
    #[serde(default)]
    common_prefixes: Vec<Listed>,
    next_continuation_token: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "Key", alias = "Prefix")]
    key: String,
}

/// What is directly under a prefix. None if no key starts with it.
pub(super) fn entries(folder: &Path) -> Result<Option<Vec<RemoteEntry>>, Failure> {
    let mut request = S3Request::new(folder)?;
    let mut prefix = std::mem::take(&mut request.key);
    if !is_folder(folder) {
        prefix.push('/');
    }
    let query = format!("delimiter=%2F&list-type=2&prefix={}", utf8_percent_encode(&prefix, ESCAPED));
    request.query = Some(query.clone());
    let mut entries = None;
    loop {
        let (_, body) = match fetch_listing(&request) {
            Err(Failure::Missing(status)) => {
                return Err(Error::input(format_args!("there is no such bucket (HTTP {status})")).into());
            }
            page => page?,
        };
        let listing: ObjectListing = quick_xml::de::from_reader(&body[..])
            .map_err(|_| Error::failure("the answer is no listing; check AWS_ENDPOINT_URL"))?;
        for Listed { key } in listing.common_prefixes.iter().chain(&listing.contents) {
            let entries: &mut Vec<RemoteEntry> = entries.get_or_insert_default();
            // Consoles mark a folder with an empty object of its own name.
            let Some(inside) = key.strip_prefix(&prefix).filter(|inside| !inside.is_empty()) else { continue };
            entries.push(RemoteEntry {
                name: inside.trim_end_matches('/').to_owned(),
                path: format!("{S3_SCHEME}{}/{key}", request.bucket).into(),
                is_folder: inside.ends_with('/'),
            });
        }
        let Some(token) = listing.next_continuation_token.filter(|token| !token.is_empty()) else { return Ok(entries) };
        let next = Some(format!("continuation-token={}&{query}", utf8_percent_encode(&token, ESCAPED)));
        if std::mem::replace(&mut request.query, next) == request.query {
            return Err(Error::failure("the server repeats a page of the listing").into());
        }
    }
}
