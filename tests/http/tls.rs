//! TLS from certificate files.

use crate::service::sandbox;

const SETTINGS: &str = "tls_cert = \"cert.pem\"\ntls_key = \"key.pem\"";

#[test]
#[ignore = "needs openssl and curl; run scripts/test"]
fn a_server_with_a_certificate_speaks_only_https() {
    let sandbox = sandbox(SETTINGS);
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA ca.pem -CAkey ca.key";
    sandbox.sh(&format!("{make} -subj /CN=ca -keyout ca.key -out ca.pem")).ok();
    sandbox.sh(&format!("{make} -subj /CN=server -keyout key.pem -out cert.pem {leaf}")).ok();
    let server = sandbox.serve("");
    let (url, token) = (&server.url, &server.admin);
    let submit = format!("TOWPATH_TOKEN={token} towpath --server {url} submit say text=hi --wait");
    assert_eq!(sandbox.sh(&format!("SSL_CERT_FILE=ca.pem {submit}")).ok(), "hi\n");
    sandbox.sh(&submit).exits(1).says("certificate");
    let curl = |url: &str| sandbox.sh(&format!("curl -sS --noproxy '*' --cacert ca.pem -u :{token} {url}/api/v1/jobs"));
    assert_eq!(curl(url).json()["next"], format!("https://{}/api/v1/jobs?before=1", server.address()));
    assert_ne!(curl(&url.replace("https", "http")).code, 0);

    sandbox.sh("cp ca.key key.pem").ok();
    sandbox.run("serve --listen 0").exits(2).says("must be the key of");
}

#[test]
fn a_missing_or_empty_certificate_stops_the_start() {
    let sandbox = sandbox(SETTINGS);
    sandbox.run("serve --listen 0").exits(2).says("cert.pem as tls_cert");
    sandbox.write("cert.pem", "");
    sandbox.run("serve --listen 0").exits(2).says("no certificate");
}
