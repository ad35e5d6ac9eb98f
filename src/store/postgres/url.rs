//! Reads a `postgres://` URL as libpq does.

use super::tls::{self, Tls};
use crate::model::{Error, Result};
use crate::store::location::without_password;
use percent_encoding::percent_decode_str;
use std::{collections::HashMap, env, time::Duration};
use tokio_postgres::{Config, config::Host};

pub(super) struct Address {
    /// The URL without its password.
    pub shown: String,
    pub config: Config,
    pub tls: Tls,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let shown = without_password(url);
        let refuse = |why: String| Error::invalid(format!("cannot use the store {shown}: {why}"));
        let (mut config, mut options) = split(url).map_err(refuse)?;
        fill_in(&mut config);
        let is_local = config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_)));
        let is_local = is_local && config.get_hostaddrs().is_empty();
        let option = |name: &str| {
            let from_environment = || env::var(format!("PG{}", name.to_uppercase())).ok();
            options.remove(name).or_else(from_environment).filter(|value| !value.is_empty())
        };
        let tls = Tls::new(option, is_local).map_err(refuse)?;
        Ok(Self { shown, config, tls })
    }
}

/// Takes out the TLS options, which the client library does not know, and has it read the rest.
fn split(url: &str) -> Result<(Config, HashMap<String, String>), String> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let (ours, theirs): (Vec<_>, Vec<_>) = pairs.partition(|(name, _)| tls::OPTIONS.contains(name));
    // A stray @ means that part of the password would be taken for a host, database or option, and so be shown.
    let path = base.splitn(4, '/').nth(3).unwrap_or_default();
    if base.matches('@').count() > 1 || path.contains('@') || theirs.iter().any(|(name, _)| name.contains('@')) {
        return Err("in a user name or password, write @ as %40, / as %2F and ? as %3F".into());
    }
    let theirs: Vec<_> = theirs.iter().map(|(name, value)| format!("{name}={}", value.replace('@', "%40"))).collect();
    let config = format!("{base}?{}", theirs.join("&")).parse().map_err(|error| super::errors::chain(&error))?;
    let decode = |(name, value): (&str, &str)| (name.into(), percent_decode_str(value).decode_utf8_lossy().into());
    Ok((config, ours.into_iter().map(decode).collect()))
}

fn fill_in(config: &mut Config) {
    if let (None, Ok(user)) = (config.get_user(), env::var("PGUSER")) {
        config.user(user);
    }
    if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
        config.password(password);
    }
    if let (None, Ok(database)) = (config.get_dbname(), env::var("PGDATABASE")) {
        config.dbname(database);
    }
    if let ([], Some(port)) = (config.get_ports(), env::var("PGPORT").ok().and_then(|port| port.parse().ok())) {
        config.port(port);
    }
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        let usual = if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "/tmp" };
        config.host(env::var("PGHOST").unwrap_or_else(|_| usual.into()));
    }
    if config.get_application_name().is_none() {
        config.application_name("towpath");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(3));
    }
    // Left alone, the kernel takes hours to notice that a connection was cut.
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(10));
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_idle(Duration::from_secs(5)).keepalives_interval(Duration::from_secs(2));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_badly_written_url_is_refused_without_its_password() {
        for url in [
            "postgres://ann:top@secret@db/jobs",
            "postgres://ann:5/secret@db/jobs",
            "postgres://ann:5?secret@db/jobs",
            "postgres://ann:secret@db:port/jobs",
            "postgres://ann:secret@db/jobs?sslmode=maybe",
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(error.contains("postgres://ann@db") && !error.contains("secret"), "{error}");
        }
    }

    #[test]
    fn a_password_may_be_escaped_or_given_as_an_option() {
        for url in ["postgres://ann:a%40b+c@db/jobs", "postgres://db/jobs?user=ann&sslmode=disable&password=a@b+c"] {
            assert_eq!(Address::parse(url).unwrap().config.get_password(), Some(&b"a@b+c"[..]));
        }
    }
}
