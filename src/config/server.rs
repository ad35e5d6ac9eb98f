//! Reads the `[server]` table.

use super::table::Entry;
use crate::model::Result;
use std::{net::IpAddr, path::PathBuf};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ServerSettings {
    pub listen: Option<String>,
    /// What links start with. It has no slash at its end.
    pub public_url: Option<String>,
    /// Further names by which the server is reached.
    pub allowed_hosts: Vec<String>,
    pub tls: Option<TlsFiles>,
    /// The peers whose word is taken for `owner_header`.
    pub trusted_proxies: Vec<IpAddr>,
    pub owner_header: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub(super) fn read(entry: &Entry<'_>) -> Result<ServerSettings> {
    let mut table = entry.table()?;
    let (certificate, key) = (table.read("tls_cert", Entry::path)?, table.read("tls_key", Entry::path)?);
    let has_half_of_tls = certificate.is_some() != key.is_some();
    let proxies = table.read("trusted_proxy", |list| list.members().iter().map(Entry::parse).collect())?;
    let hosts = table.read("allowed_hosts", |list| list.members().iter().map(Entry::text).collect())?;
    let settings = ServerSettings {
        listen: table.read("listen", Entry::text)?,
        public_url: table.read("public_url", read_public_url)?,
        allowed_hosts: hosts.unwrap_or_default(),
        tls: certificate.zip(key).map(|(certificate, key)| TlsFiles { certificate, key }),
        trusted_proxies: proxies.unwrap_or_default(),
        owner_header: table.read("owner_header", read_header_name)?,
    };
    table.finish("[server]")?;
    if has_half_of_tls {
        return Err(entry.mistake("TLS needs both tls_cert and tls_key"));
    }
    if settings.owner_header.is_some() && settings.trusted_proxies.is_empty() {
        return Err(entry.mistake("owner_header needs trusted_proxy, the address of the proxy that may send it"));
    }
    Ok(settings)
}

fn read_public_url(entry: &Entry<'_>) -> Result<String> {
    let url = entry.text()?;
    let url = url.trim_end_matches('/');
    let has_scheme = url.starts_with("http://") || url.starts_with("https://");
    if !has_scheme || url.contains(|letter: char| !letter.is_ascii_graphic() || "?#\"<>".contains(letter)) {
        return Err(entry.mistake(format!("{url:?} is not a base for links; write it as https://example.org/jobs")));
    }
    Ok(url.into())
}

fn read_header_name(entry: &Entry<'_>) -> Result<String> {
    let name = entry.text()?;
    if name.is_empty() || name.contains(|letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter)) {
        return Err(entry.mistake(format!("{name:?} is not the name of a header; write one such as X-Remote-User")));
    }
    Ok(name)
}
