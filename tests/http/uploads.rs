//! Files that come with a submission.

use crate::service::{JOBS, Service, Wire, address};
use crate::support::{server::Reply, wait_until};
use serde_json::json;
use std::io::Write;

const KEEP: (&str, Option<&str>, &[u8]) = ("job", None, br#"{"task": "keep"}"#);

fn upload(service: &Service, parts: &[(&str, Option<&str>, &[u8])]) -> Reply {
    service.server.post(JOBS).token(&service.alice).multipart(parts).send()
}

#[test]
fn an_upload_arrives_byte_for_byte() {
    let service = Service::start();
    for size in [0, 5, 32 << 10, 3_000_000] {
        let mut random = fastrand::Rng::with_seed(size);
        let bytes: Vec<_> = (0..size).map(|_| random.choice(b"\r\n-a\0\xff").copied().unwrap()).collect();
        let job = address(&upload(&service, &[KEEP, ("FILE", Some("in.dat"), &bytes)]).is(201).json());
        let name = service.ended(&job)["uploads"][0]["name"].as_str().unwrap().to_owned();
        assert!(service.get(&format!("{job}/items/1/results/copy.bin")).is(200).body == bytes);
        assert!(service.get(&format!("{job}/uploads/{name}")).is(200).body == bytes);
    }
}

#[test]
fn a_file_name_cannot_become_a_path_or_an_option() {
    let service = Service::start();
    for (sent, kept) in [("../../x.txt", "x.txt"), ("-rf", "rf"), ("$(id) é.png", "__id__é.png"), ("..", "file")] {
        let job = address(&upload(&service, &[KEEP, ("file", Some(sent), b"x")]).is(201).json());
        assert_eq!(service.get(&format!("{job}/output?wait=60")).text().trim_end(), kept);
    }
    service.post(JOBS, json!({"task": "keep", "params": {"file": "towpath.toml"}})).is(400).says("must be uploaded");
}

#[test]
fn a_wrong_or_oversized_upload_is_refused_and_makes_no_job() {
    let service = Service::start();
    upload(&service, &[KEEP, ("file", Some("a"), &vec![0; 3_000_001])]).is(413).says("3MB");
    upload(&service, &[KEEP, ("fiel", Some("a"), b"x")]).is(400).says("did you mean");
    upload(&service, &[KEEP, ("file", None, b"towpath.toml")]).is(400);
    upload(&service, &[("file", Some("a"), b"x"), KEEP]).is(400).says("first part");
    let send = |body: Vec<u8>| {
        service.server.post(JOBS).token(&service.alice).body("multipart/form-data; boundary=b", body).send()
    };
    send(b"--b\r\nContent-Disposition: form-data; name=\"job\"\r\n\r\n{".into()).is(400);
    send(vec![b'x'; 1_000_000]).is(413);
    assert!(service.all_ids().is_empty());
}

#[test]
fn an_upload_that_is_cut_off_leaves_nothing_behind() {
    let sandbox = crate::support::Sandbox::on_sqlite();
    sandbox.write("towpath.toml", include_str!("towpath.toml"));
    let server = sandbox.serve("");
    let more = "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 2000000\r\n";
    let mut wire = Wire::head(&server, "POST /api/v1/jobs", &server.admin, more);
    let part = |name| format!("\r\n--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n");
    write!(
        wire.0.get_mut(),
        "{}{{\"task\":\"keep\"}}{}{}",
        part("job"),
        part("file; filename=a"),
        "x".repeat(1_000_000)
    )
    .unwrap();
    let has_file = || !sandbox.sh("find ../store -mindepth 2 -type f -size +100k").ok().is_empty();
    wait_until("the file is being stored", has_file);
    drop(wire);
    wait_until("the file is gone", || !has_file());
    assert_eq!(sandbox.json("jobs"), json!([]));
}
