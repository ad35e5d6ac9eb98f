//! Loads the server's certificate and key.

use crate::model::{Error, Result};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use std::{fmt::Display, path::Path, sync::Arc};
use tokio_rustls::TlsAcceptor;

#[expect(deprecated, reason = "ring is the provider that Towpath is built with")]
pub(super) fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|error| unusable("tls_cert", certificate, error))?;
    if chain.is_empty() {
        return Err(unusable("tls_cert", certificate, "it holds no certificate in PEM form"));
    }
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable("tls_key", key, error))?;
    let mut config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|error| {
            unusable("tls_key", key, format!("it must be the key of {}: {error}", certificate.display()))
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

fn unusable(setting: &str, path: &Path, why: impl Display) -> Error {
    Error::invalid(format!("cannot use {} as {setting}: {why}", path.display()))
}
