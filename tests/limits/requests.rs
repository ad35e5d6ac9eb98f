//! The size of one request: its head, body, parameters and files.

use crate::support::server::{Reply, Server};
use crate::support::wire::Wire;
use crate::*;

pub const JOBS: &str = "/api/v1/jobs";
pub const FORM: &str = "application/x-www-form-urlencoded";
pub const MULTIPART: &str = "multipart/form-data; boundary=b";

pub fn part(name: &str) -> String {
    format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n")
}

/// Sends the head of a request with a body. An empty token is not sent.
pub fn begin(server: &Server, request: &str, token: &str, media_type: &str, framing: &str) -> Wire {
    let token = if token.is_empty() { String::new() } else { format!("Authorization: Bearer {token}\r\n") };
    let headers = format!("Host: localhost\r\nConnection: close\r\n{token}Content-Type: {media_type}\r\n{framing}");
    Wire::send(server, format!("{request} HTTP/1.1\r\n{headers}\r\n\r\n"))
}

/// Asserts that a body which starts so and never ends is refused in these words.
#[track_caller]
fn refuses_endless(server: &Server, request: &str, token: &str, media_type: &str, start: &str, words: &str) {
    let chunk = |text: &str| format!("{:x}\r\n{text}\r\n", text.len());
    let mut wire = begin(server, request, token, media_type, "Transfer-Encoding: chunked");
    wire.write(chunk(&format!("{start}x")));
    let answer = wire.flood(chunk(&"x".repeat(60_000)).as_bytes());
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains(words), "{request}: {answer}");
}

fn post(server: &Server, path: &str, media_type: &str, body: impl Into<Vec<u8>>) -> Reply {
    server.post(path).token(&server.admin).body(media_type, body).send()
}

#[test]
fn head_may_have_sixty_four_kibibytes_and_a_hundred_headers() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    let start = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n";
    let status = |headers: String| Wire::send(&server, format!("{start}{headers}\r\n")).status();
    let filling = |bytes: usize| format!("A: {}\r\n", "x".repeat(bytes - start.len() - "A: \r\n\r\n".len()));
    assert_eq!([65_536, 65_537].map(filling).map(status), [200, 431]);
    assert_eq!([99, 100].map(|more| "A: x\r\n".repeat(more)).map(status), [200, 431]);
    for start in ["GET /", "GET / HTTP/1.1\r\nA: "] {
        let answer = Wire::send(&server, start).flood(&[b'x'; 1_000]);
        assert!(answer.starts_with("HTTP/1.1 431 Request Header Fields Too Large"), "{answer}");
    }
}

#[test]
fn json_body_may_have_thirty_two_mebibytes_or_four_without_a_token() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    for (token, mebibytes) in [(&*server.admin, 32), ("", 4)] {
        let (job, words) = (r#"{"task":"any"}"#, format!("limit of {mebibytes}MiB"));
        let declaring = |bytes| begin(&server, "POST /api/v1/jobs", token, "a/b", &format!("Content-Length: {bytes}"));
        let mut whole = declaring(mebibytes * MIB);
        whole.write(job.to_owned() + &" ".repeat(mebibytes * MIB - job.len()));
        assert_eq!(whole.status(), 201);
        assert!(declaring(mebibytes * MIB + 1).answer().contains(&words), "it is refused before it is sent");
        refuses_endless(&server, "POST /api/v1/jobs", token, "application/json", "", &words);
        refuses_endless(&server, "POST /api/v1/jobs", token, MULTIPART, &part("job"), &words);
    }
}

#[test]
fn form_may_have_four_mebibytes_and_ten_thousand_fields() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    let jobs = "/uws/text/async";
    post(&server, jobs, FORM, "text=a".to_owned() + &"&".repeat(4 * MIB - "text=a".len())).is(303);
    for (media_type, field, end) in [(FORM, "list=a&".into(), ""), (MULTIPART, part("list") + "a\r\n", "--b--")] {
        post(&server, jobs, media_type, field.repeat(10_000) + end).is(303);
        post(&server, jobs, media_type, field.repeat(10_001) + end).is(400).says("the limit is 10000");
    }
    for (media_type, start, words) in [
        (FORM, "text=", "limit of 4MiB"),
        ("text/xml", "", "limit of 4MiB"),
        (MULTIPART, &part("text"), "limit of 4MiB"),
        (MULTIPART, "--b\r\nA: ", "limit of 64KiB"),
    ] {
        refuses_endless(&server, "POST /uws/text/async", "", media_type, start, words);
    }
}

#[test]
fn parameters_may_have_four_mebibytes() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    let submit = |task: &str, bytes: usize| {
        let text = "x".repeat(bytes - r#"{"text":"","list":[]}"#.len());
        post(&server, JOBS, "a/b", format!(r#"{{"task":"{task}","params":{{"text":"{text}","list":[]}}}}"#))
    };
    for task in ["any", "text"] {
        assert!(submit(task, 4 * MIB).is(201).body.len() > 4 * MIB);
        submit(task, 4 * MIB + 1).is(400).says("limit is 4194304");
    }
    submit("text", 16 * MIB).is(400).says("limit is 4194304");
}

#[test]
fn json_may_nest_a_hundred_levels_and_can_then_be_read_back() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    for field in [r#""params":@"#, r#""items":[@]"#] {
        let submit =
            |levels| post(&server, JOBS, "a/b", format!(r#"{{"task":"any",{field}}}"#).replace('@', &nested(levels)));
        submit(100).is(201);
        submit(101).is(400).says("limit of 100 levels");
        submit(1_000_000).is(400).says("limit of 100 levels");
    }
    for report in ["jobs", "items 2"] {
        let script = format!("TOWPATH_TOKEN={} towpath --server {} {report} --json", server.admin, server.url);
        let printed: String = capped(&sandbox, &script).ok().split_whitespace().collect();
        assert!(printed.contains(&nested(100)), "{report}");
    }
    for field in ["retries", "after"] {
        post(&server, JOBS, "a/b", format!(r#"{{"task":"any","{field}":{}}}"#, nested(1_000_000))).is(400);
    }
}

#[test]
fn too_many_jobs_or_items_in_one_request_are_refused() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    let zeros = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
    post(&server, "/api/v1/bulk", "a/b", format!(r#"{{"jobs":{}}}"#, zeros(100_001))).is(400).says("limit is 100000");
    let items = format!(r#"{{"task":"any","items":{}}}"#, zeros(1_000_001));
    post(&server, JOBS, "a/b", items).is(400).says("limit is 1000000");
}

#[test]
fn json_of_many_small_values_is_refused_before_it_fills_the_memory() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    let send = |path, body: &str, count| post(&server, path, "a/b", body.replace('@', &r#"{"":0},"#.repeat(count)));
    let pipeline = r#"{"steps":{"a":{"task":"any","items":[@0]}}}"#;
    for (path, body) in [
        (JOBS, r#"{"task":"any","jobs":[@0]}"#),
        ("/api/v1/bulk", r#"{"jobs":[{"task":"any","needs":[@0]}]}"#),
        ("/api/v1/pipelines", pipeline),
    ] {
        send(path, body, 1_000_000).is(400).says("limit is 250000");
    }
    send("/api/v1/pipelines", pipeline, 124_000).is(201);
    send(JOBS, r#"{"task":"any","items":[@0]}"#, 130_000).is(201);
}

#[test]
fn parameters_of_many_small_objects_are_limited_and_can_then_be_listed() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    let submit = |value: &str, count| {
        post(&server, JOBS, "a/b", format!(r#"{{"task":"any","params":[{}0]}}"#, value.repeat(count)))
    };
    submit(r#"{"":0},"#, 100_001).is(400).says("limit of 100000 objects");
    submit("[0],", 500_000).is(400).says("500000 arrays");
    // Parsed all at once, these would pass the cap.
    (0..8).for_each(|_| drop(submit(r#"{"":0},"#, 100_000).is(201)));
    server.get(JOBS).token(&server.admin).send().is(200).says("before=");
}

#[test]
fn upload_may_fill_its_tasks_limit_and_an_endless_one_is_refused_by_every_route() {
    let sandbox = sandbox();
    let server = serve(&sandbox, "");
    let file = part("file; filename=a");
    for (token, megabytes) in [(&*server.admin, 20), ("", 1)] {
        let call = |method, url: &str| match token {
            "" => server.request(method, url),
            _ => server.request(method, url).token(token),
        };
        let (bytes, words) = (megabytes * 1_000_000, format!("limit of {megabytes}MB"));
        let upload = |bytes| call("POST", "/uws/size/sync").multipart(&[("file", Some("a"), &vec![0; bytes])]).send();
        let waited = call("GET", upload(bytes).is(303).header("location")).send().is(303);
        assert_eq!(call("GET", waited.header("location")).send().text(), format!("{bytes}\n"));
        upload(bytes + 1).is(413).says(&words);

        let draft = call("POST", "/uws/size/async").send().is(303).header("location").replace(&server.url, "");
        let put = format!("PUT {draft}/parameters/file");
        assert!(begin(&server, &put, token, "a/b", "Content-Length: 99000000").answer().contains(&words));
        refuses_endless(&server, &put, token, "a/b", "", &words);
        refuses_endless(&server, "POST /uws/size/async", token, MULTIPART, &file, &words);
        let start = format!("{}{{\"task\":\"size\"}}\r\n{file}", part("job"));
        refuses_endless(&server, "POST /api/v1/jobs", token, MULTIPART, &start, &words);
    }
}
