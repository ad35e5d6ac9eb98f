//! The OpenAPI document, and the server under requests that are generated from it.

use crate::service::{Service, say, with};
use serde_json::json;

#[test]
fn the_document_is_whole_and_needs_no_token() {
    let service = Service::start();
    let reply = service.server.get("/api/v1/openapi.json").send().is(200);
    let (document, text) = (reply.json(), reply.text());
    assert_eq!(document["servers"][0]["url"], service.server.url);
    assert!(document["paths"]["/api/v1/jobs"]["post"]["responses"]["201"].is_object());
    for reference in text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.pointer(reference).is_some(), "{reference} leads nowhere");
    }
}

#[test]
#[ignore = "needs schemathesis; run scripts/test"]
fn generated_requests_get_no_server_error_and_answers_fit_the_document() {
    let service = Service::start();
    for job in [json!({"task": "site"}), json!({"task": "count", "items": [1, "x"]}), say("a")] {
        service.ended(&service.submit(job));
    }
    service.submit(with(json!({"task": "list"}), json!({"open_input": true, "pending": true})));
    // Streams never end, and waits would take their time.
    service.sandbox.write("schemathesis.toml", "[parameters]\n\"query.wait\" = \"0\"\n\"path.token\" = \"alice\"\n");
    let mut run = service.sandbox.program("schemathesis");
    run.args(["run", &format!("{}/api/v1/openapi.json", service.server.url), "--exclude-path-regex", "events$"])
        .args(["--header", &format!("Authorization: Bearer {}", service.server.admin)])
        .args(["--checks", "not_a_server_error,status_code_conformance,response_schema_conformance"])
        .args(["--max-examples", "25", "--seed", "1", "--no-color"])
        .env("no_proxy", "*");
    let ran = run.output().unwrap();
    assert!(ran.status.success(), "{}{}", String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
}
