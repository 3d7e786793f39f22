//! The keys for S3, in the order of AWS's own tools: variables, a web identity, the profile, and the machine's role.

use super::aws_profile::Profile;
use super::environment::{is_switched_on, lock, variable};
use crate::base::error::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential, AwsCredentialProvider};
use serde::Deserialize;
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Keys from a program are asked for again after this long, or sooner if they expire.
const LONGEST_KEPT: Duration = Duration::from_secs(900);
const EXPIRY_MARGIN: Duration = Duration::from_secs(60);

/// What the settings say that the keys come from.
#[derive(Clone, PartialEq)]
enum KeySource {
    /// A program and its arguments, which prints them as `credential_process` does.
    Program(Vec<String>),
    /// object_store's providers, with this web identity's token file and role or else from the metadata service.
    Role(Option<(String, String)>),
}

#[derive(Clone)]
pub(super) enum Provider {
    Fixed {
        keys: Arc<AwsCredential>,
        until: Instant,
    },
    /// It renews its keys itself.
    Renewing(AwsCredentialProvider),
}

/// The provider that was last used, and all that it was made from.
#[derive(Default)]
pub(super) struct CredentialCache(Mutex<Option<Cached>>);

struct Cached {
    source: KeySource,
    variables: Vec<(std::ffi::OsString, std::ffi::OsString)>,
    provider: Provider,
}

/// None for anonymous requests.
pub(super) fn find(cache: &CredentialCache, profile: &Profile) -> Result<Option<Provider>> {
    if is_switched_on("AWS_SKIP_SIGNATURE") {
        return Ok(None);
    }
    if let Some(keys) = written_keys(|key| variable(&key.to_ascii_uppercase()), "the AWS_ variables")? {
        return Ok(Some(keys));
    }
    let name = &profile.name;
    let source = if let Some(identity) = variable("AWS_WEB_IDENTITY_TOKEN_FILE").zip(variable("AWS_ROLE_ARN")) {
        KeySource::Role(Some(identity))
    } else if let Some(identity) = profile.get("web_identity_token_file").zip(profile.get("role_arn")) {
        KeySource::Role(Some(identity))
    } else if ["role_arn", "sso_session", "sso_start_url", "login_session"].iter().any(|key| profile.get(key).is_some())
    {
        // AWS's own program knows the ways of signing in, and keeps their sessions.
        let words = ["aws", "configure", "export-credentials", "--format", "process", "--profile", name];
        KeySource::Program(words.map(str::to_owned).into())
    } else if let Some(keys) = written_keys(|key| profile.get(key), &format!("the AWS profile `{name}`"))? {
        return Ok(Some(keys));
    } else if let Some(line) = profile.get("credential_process") {
        KeySource::Program(vec!["sh".to_owned(), "-c".to_owned(), line])
    } else if variable("INFOREG_AWS_METADATA").is_some_and(|value| value == "1") {
        KeySource::Role(None)
    } else if profile.is_chosen {
        return Err(Error::input(format_args!(
            "the AWS profile `{name}` has no credentials; set INFOREG_AWS_METADATA=1 to use this machine's role, \
             or AWS_SKIP_SIGNATURE=true for a public bucket"
        )));
    } else {
        return Ok(None);
    };
    provider(cache, source, profile).map(Some)
}

impl Provider {
    pub async fn keys(self) -> Result<Arc<AwsCredential>> {
        match self {
            Self::Fixed { keys, .. } => Ok(keys),
            // The service's own words may repeat a token.
            Self::Renewing(provider) => provider
                .get_credential()
                .await
                .map_err(|_| Error::input("no AWS credentials could be had for the role")),
        }
    }
}

fn written_keys(get: impl Fn(&str) -> Option<String>, place: &str) -> Result<Option<Provider>> {
    match (get("aws_access_key_id"), get("aws_secret_access_key")) {
        (None, None) => Ok(None),
        (Some(key_id), Some(secret_key)) => {
            let keys = Arc::new(AwsCredential { key_id, secret_key, token: get("aws_session_token") });
            Ok(Some(Provider::Fixed { keys, until: Instant::now() }))
        }
        _ => Err(Error::input(format_args!("{place}: an access key id and a secret access key are both needed"))),
    }
}

fn provider(cache: &CredentialCache, source: KeySource, profile: &Profile) -> Result<Provider> {
    let variables =
        Vec::from_iter(std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_")));
    // Held throughout, so that one worker asks and the others use its answer.
    let mut cache = lock(&cache.0);
    if let Some(cached) = &*cache
        && cached.source == source
        && cached.variables == variables
        && !matches!(cached.provider, Provider::Fixed { until, .. } if until <= Instant::now())
    {
        return Ok(cached.provider.clone());
    }
    let provider = match &source {
        KeySource::Program(words) => ask_program(words).map_err(|cause| {
            let program =
                if words[0] == "sh" { "its credential_process".to_owned() } else { format!("`{}`", words.join(" ")) };
            Error::input(format_args!(
                "the AWS profile `{}` gets its keys from {program}, which failed: {cause}; \
                 for a public bucket, set AWS_SKIP_SIGNATURE=true",
                profile.name
            ))
        })?,
        KeySource::Role(identity) => role_provider(identity.clone(), profile)?,
    };
    *cache = Some(Cached { source, variables, provider: provider.clone() });
    Ok(provider)
}

fn role_provider(identity: Option<(String, String)>, profile: &Profile) -> Result<Provider> {
    // The builder wants a bucket, which has no part in finding keys.
    let mut builder = AmazonS3Builder::from_env().with_bucket_name("unused").with_allow_http(true);
    if let (None, Some(region)) = (builder.get_config_value(&Key::Region), profile.get("region")) {
        builder = builder.with_region(region);
    }
    if let Some((token_file, role)) = identity {
        builder = builder.with_config(Key::WebIdentityTokenFile, token_file).with_config(Key::RoleArn, role);
    }
    let store = builder.build().map_err(|cause| Error::input(format_args!("the AWS_ variables: {cause}")))?;
    Ok(Provider::Renewing(Arc::clone(store.credentials())))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PrintedKeys {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

/// The program's standard error is the user's, on which it may say how to sign in.
fn ask_program(words: &[String]) -> std::io::Result<Provider> {
    let mut child = Command::new(&words[0]).args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let mut printed = Vec::new();
    if let Some(output) = child.stdout.take() {
        output.take(1 << 20).read_to_end(&mut printed)?;
    }
    let status = child.wait()?;
    if !status.success() {
        return Err(std::io::Error::other(status.to_string()));
    }
    let PrintedKeys { access_key_id, secret_access_key, session_token, expiration } =
        serde_json::from_slice(&printed).map_err(|_| std::io::Error::other("it printed no keys as JSON"))?;
    let mut life = LONGEST_KEPT;
    if let Some(expiry) = expiration.and_then(|text| text.parse::<jiff::Timestamp>().ok()) {
        let left = Duration::try_from(expiry.duration_since(jiff::Timestamp::now())).unwrap_or_default();
        life = life.min(left.saturating_sub(EXPIRY_MARGIN));
    }
    let keys = AwsCredential { key_id: access_key_id, secret_key: secret_access_key, token: session_token };
    Ok(Provider::Fixed { keys: Arc::new(keys), until: Instant::now() + life })
}
