//! Each `sslmode` accepts and refuses what it does in libpq.

use crate::server::Server;
use crate::support::Sandbox;
use std::process::Command;

const CERTIFICATES: &str = r#"
    new='openssl req -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1'
    for ca in ca other; do $new -x509 -subj /CN=$ca -addext subjectAltName=DNS:localhost -keyout $ca.key -out $ca.crt; done
    echo subjectAltName=DNS:localhost > extensions
    for name in server towpath; do
        $new -subj /CN=$name -keyout $name.key |
            openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial 1 -extfile extensions -out $name.crt
    done
    printf 'hostssl postgres all 127.0.0.1/32 trust\nhostssl template1 all 127.0.0.1/32 cert\n' > data/pg_hba.conf
"#;

#[test]
#[ignore = "needs PostgreSQL and OpenSSL; run scripts/test"]
fn connections_succeed_and_fail_as_they_do_for_psql() {
    let (mut server, sandbox) = (Server::create(), Sandbox::on_sqlite());
    server.sh(CERTIFICATES);
    let check = |server: &Server, host: &str, rest: &str, works: bool| {
        let rest = rest.replace("=./", &format!("={}", server.path("").display()));
        let url = format!("postgres://towpath@{host}:{}/{rest}", server.port);
        let mut psql = Command::new("psql");
        let libpq = psql.env("HOME", sandbox.home()).args(["-Xc", "", &url]).output().unwrap();
        assert_eq!(libpq.status.success(), works, "psql with {url}");
        let ours = sandbox.sh(&format!("HOME={} towpath jobs --store '{url}'", sandbox.home().display()));
        assert_eq!(ours.code == 0, works, "{url}: {}", ours.stderr);
    };

    server.run(&["ssl=on", "ssl_cert_file=../server.crt", "ssl_key_file=../server.key", "ssl_ca_file=../ca.crt"]);
    for (host, rest, works) in [
        ("127.0.0.1", "postgres", true),
        ("127.0.0.1", "postgres?sslmode=disable", false),
        ("127.0.0.1", "postgres?sslmode=allow", true),
        ("127.0.0.1", "postgres?sslmode=require", true),
        ("127.0.0.1", "postgres?sslmode=require&sslrootcert=./other.crt", false),
        ("127.0.0.1", "postgres?sslmode=verify-ca", false),
        ("127.0.0.1", "postgres?sslmode=verify-ca&sslrootcert=./ca.crt", true),
        ("127.0.0.1", "postgres?sslmode=verify-ca&sslrootcert=./other.crt", false),
        ("127.0.0.1", "postgres?sslmode=verify-full&sslrootcert=./ca.crt", false),
        ("localhost", "postgres?sslmode=verify-full&sslrootcert=./ca.crt", true),
        ("localhost", "postgres?sslmode=verify-full&sslrootcert=./other.crt", false),
        ("127.0.0.1", "template1?sslmode=require", false),
        ("127.0.0.1", "template1?sslmode=require&sslcert=./towpath.crt&sslkey=./towpath.key", true),
    ] {
        check(&server, host, rest, works);
    }

    server.crash();
    server.run(&["ssl=on", "ssl_cert_file=../ca.crt", "ssl_key_file=../ca.key"]);
    check(&server, "localhost", "postgres?sslmode=verify-full&sslrootcert=./ca.crt", true);
    check(&server, "localhost", "postgres?sslmode=verify-full&sslrootcert=./other.crt", false);
}
