//! Reads a `postgres://` URL as libpq does.

use super::errors::chain;
use super::tls::{self, Tls};
use crate::model::{Error, Result};
use crate::store::location::without_password;
use percent_encoding::percent_decode_str;
use std::{collections::HashMap, env, time::Duration};
use tokio_postgres::config::{Config, Host, LoadBalanceHosts};

pub(super) struct Address {
    /// The URL without its password.
    pub shown: String,
    /// One for each host, since the client library would wait for ever on one that takes the call and says nothing.
    pub hosts: Vec<Config>,
    pub tls: Tls,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let shown = without_password(url);
        let refuse = |why: String| Error::invalid(format!("cannot use the store {shown}: {why}"));
        let (mut hosts, mut options) = split(url).map_err(refuse)?;
        hosts.iter_mut().for_each(fill_in);
        if hosts.iter().any(|host| host.get_load_balance_hosts() == LoadBalanceHosts::Random) {
            fastrand::shuffle(&mut hosts);
        }
        let is_local = hosts.iter().all(|config| {
            config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_)))
        });
        let option = |name: &str| {
            let from_environment = || env::var(format!("PG{}", name.to_uppercase())).ok();
            options.remove(name).or_else(from_environment).filter(|value| !value.is_empty())
        };
        let tls = Tls::new(option, is_local).map_err(refuse)?;
        Ok(Self { shown, hosts, tls })
    }
}

/// Takes out the TLS options, which the client library does not know, and has it read the rest.
fn split(url: &str) -> Result<(Vec<Config>, HashMap<String, String>), String> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let (ours, theirs): (Vec<_>, Vec<_>) = pairs.partition(|(name, _)| tls::OPTIONS.contains(name));
    // A stray @ means that part of the password would be taken for a host, database or option, and so be shown.
    let path = base.splitn(4, '/').nth(3).unwrap_or_default();
    if base.matches('@').count() > 1 || path.contains('@') || theirs.iter().any(|(name, _)| name.contains('@')) {
        return Err("in a user name or password, write @ as %40, / as %2F and ? as %3F".into());
    }
    let theirs: Vec<_> = theirs.iter().map(|(name, value)| format!("{name}={}", value.replace('@', "%40"))).collect();
    let parse = |base: &str| format!("{base}?{}", theirs.join("&")).parse().map_err(|error| chain(&error));
    let whole: Config = parse(base)?;
    // Addresses and ports that are given as options pair up with the whole list.
    let is_paired = theirs.iter().any(|option| option.starts_with("host") || option.starts_with("port="));
    let hosts = if is_paired { vec![whole] } else { by_host(base).map(|url| parse(&url)).collect::<Result<_, _>>()? };
    let decode = |(name, value): (&str, &str)| (name.into(), percent_decode_str(value).decode_utf8_lossy().into());
    Ok((hosts, ours.into_iter().map(decode).collect()))
}

/// The same URL, once with each of its hosts.
fn by_host(url: &str) -> impl Iterator<Item = String> {
    let start = url.find('@').or(url.find("//").map(|at| at + 1)).map_or(0, |at| at + 1);
    let (login, rest) = url.split_at(start);
    let (hosts, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    hosts.split(',').map(move |host| format!("{login}{host}{path}"))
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
            assert_eq!(Address::parse(url).unwrap().hosts[0].get_password(), Some(&b"a@b+c"[..]));
        }
    }
}
