//! Output and results: whole, in ranges, and never as active content.

use crate::service::Service;
use serde_json::json;

fn counted_to(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[test]
fn a_jobs_output_is_its_items_in_order_whether_small_or_large() {
    let service = Service::start();
    let lasts = [3, 200_000, 0, 2, 50_000];
    assert_eq!(service.output(json!({"task": "count", "items": lasts})), lasts.map(counted_to).concat());
}

#[test]
fn the_output_of_a_job_that_did_not_complete_is_refused_with_the_cause() {
    let service = Service::start();
    service.get(&format!("{}/output?wait=60", service.submit(json!({"task": "broken"})))).is(409).says("no good");
    service.get(&format!("{}/output", service.running("never"))).is(409).says("EXECUTING");
}

#[test]
fn a_range_gives_exactly_its_bytes() {
    let service = Service::start();
    let (job, all) = (service.submit(json!({"task": "count", "items": [200_000]})), counted_to(200_000));
    service.ended(&job);
    let ask = |method, range| {
        service.server.request(method, &format!("{job}/output")).token(&service.alice).header("Range", range)
    };
    let size = all.len();
    for (range, part) in [
        ("bytes=0-0", 0..1),
        ("bytes=300000-899999", 300_000..900_000),
        ("bytes=-7", size - 7..size),
        ("bytes=1000000-", 1_000_000..size),
        ("bytes=5-99999999999", 5..size),
    ] {
        let reply = ask("GET", range).send().is(206);
        assert_eq!(reply.header("content-range"), format!("bytes {}-{}/{size}", part.start, part.end - 1));
        assert!(reply.text() == all[part], "{range}");
    }
    assert_eq!(ask("GET", "bytes=9999999-").send().is(416).header("content-range"), format!("bytes */{size}"));
    for ignored in ["bytes=9-1", "bytes=0-1,5-6", "lines=1-2"] {
        assert_eq!(ask("GET", ignored).send().is(200).body.len(), size);
    }
    ask("GET", "bytes=0-0").header("If-Range", "\"old\"").send().is(200);
    assert_eq!(ask("HEAD", "").send().header("content-length"), size.to_string());
}

#[test]
fn a_result_is_never_served_as_active_content() {
    let service = Service::start();
    let job = service.submit(json!({"task": "site"}));
    service.ended(&job);
    for (path, media_type, manner) in [
        ("output", "text/html", "attachment"),
        ("items/1/results/a.html", "text/html", "attachment"),
        ("items/1/results/a.svg", "image/svg+xml", "attachment"),
        ("items/1/results/a.js", "application/octet-stream", "attachment"),
        ("items/1/results/a.css", "application/octet-stream", "attachment"),
        ("items/1/results/deep/two%20words.txt", "text/plain", "inline"),
    ] {
        let reply = service.get(&format!("{job}/{path}")).is(200).says("<script>");
        assert!(reply.header("content-type").starts_with(media_type), "{path}");
        assert!(reply.header("content-disposition").starts_with(manner), "{path}");
        assert!(reply.header("content-security-policy").starts_with("sandbox"));
        assert_eq!(reply.header("x-content-type-options"), "nosniff");
    }
}

#[test]
fn neither_a_symbolic_link_nor_a_path_leads_out_of_the_results() {
    let service = Service::start();
    let job = service.submit(json!({"task": "site"}));
    assert_eq!(service.ended(&job)["phase"], "COMPLETED");
    for name in ["link.txt", "..%2F..%2Ftowpath.db", "deep%2F..%2Fa.txt"] {
        service.get(&format!("{job}/items/1/results/{name}")).is(404);
    }
}
