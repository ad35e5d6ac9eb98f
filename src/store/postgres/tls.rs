//! Gives `sslmode` and its companions the meanings that they have in libpq.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, server::ParsedCertificate};
use std::{env, sync::Arc};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

pub(super) const OPTIONS: &[&str] = &["sslmode", "sslrootcert", "sslcert", "sslkey"];

pub(super) struct Tls {
    /// The ways to connect, in the order in which they are tried.
    pub attempts: &'static [SslMode],
    pub connector: MakeRustlsConnect,
}

impl Tls {
    /// A Unix socket, being `local`, never uses TLS.
    pub fn new(mut option: impl FnMut(&str) -> Option<String>, local: bool) -> Result<Self, String> {
        let roots = option("sslrootcert").or_else(|| usual_file("root.crt"));
        let system = roots.as_deref() == Some("system");
        let mode = option("sslmode").unwrap_or_else(|| if system { "verify-full" } else { "prefer" }.into());
        let attempts: &[_] = match mode.as_str() {
            "verify-ca" | "verify-full" if roots.is_none() && !local => {
                return Err(format!("sslmode={mode} needs to know whom to trust; add sslrootcert=FILE or =system"));
            }
            _ if system && mode != "verify-full" => return Err("sslrootcert=system needs sslmode=verify-full".into()),
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => return Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full".into()),
        };
        let attempts = if local { &[SslMode::Disable] } else { attempts };
        let trusted = match roots.filter(|_| attempts != [SslMode::Disable]) {
            Some(_) if system => Some(rustls_native_certs::load_native_certs().certs),
            Some(file) => Some(certificates(&file)?),
            None => None,
        };
        #[expect(deprecated, reason = "ring is the provider that Towpath is built with")]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier = Verifier {
            trust: trusted.map(Trust::new),
            check_name: mode == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?.dangerous();
        let builder = builder.with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match option("sslcert").or_else(|| usual_file("postgresql.crt")) {
            None => builder.with_no_client_auth(),
            Some(file) => {
                let key = option("sslkey").or_else(|| usual_file("postgresql.key")).ok_or("sslcert needs sslkey")?;
                let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| format!("cannot read {key}: {error}"))?;
                builder.with_client_auth_cert(certificates(&file)?, key).map_err(|error| format!("{file}: {error}"))?
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self { attempts, connector: MakeRustlsConnect::new(config) })
    }
}

fn usual_file(name: &str) -> Option<String> {
    let path = env::home_dir()?.join(".postgresql").join(name);
    path.exists().then(|| path.to_string_lossy().into_owned())
}

fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(format!("{file} holds no certificate in PEM form")),
        read => read.map_err(|error| format!("cannot read {file}: {error}")),
    }
}

#[derive(Debug)]
struct Trust {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl Trust {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self { certificates, roots }
    }
}

#[derive(Debug)]
struct Verifier {
    /// With nobody to trust, the connection is encrypted and the server is not identified.
    trust: Option<Trust>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trust) = &self.trust {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let all = self.algorithms.all;
            match verify_server_cert_signed_by_trust_anchor(&parsed, &trust.roots, intermediates, now, all) {
                // A self-signed certificate that is itself trusted is objected to only for being an authority's.
                Err(rustls::Error::InvalidCertificate(rustls::CertificateError::Other(_)))
                    if trust.certificates.contains(certificate) => {}
                verdict => verdict?,
            }
            if self.check_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
