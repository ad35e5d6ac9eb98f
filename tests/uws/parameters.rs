//! Giving, editing and reading back parameters and files.

use crate::rig::*;

#[test]
fn names_ignore_case_and_may_come_in_the_query_or_the_body() {
    let rig = Rig::new();
    let job =
        location(rig.post("/uws/echo/async?Number=-30.5&phase=run", &[("TEXT", "$(id)"), ("tag", "a"), ("TAG", "b")]));
    let expected = [("text", "$(id)"), ("number", "-30.5"), ("tag", "a"), ("tag", "b")];
    assert_eq!(rig.until(&job, "COMPLETED").parameters(), expected);
    assert_eq!(rig.document(&format!("{job}/parameters")).parameters(), expected);
    assert_eq!(rig.text(&job, "results/result"), "$(id)|-30.5|a|b|");
    assert_eq!(["parameters/TEXT", "parameters/tag/2"].map(|path| rig.text(&job, path)), ["$(id)", "b"]);
    rig.get(&format!("{job}/parameters/other")).is(404);
}

#[test]
fn wrong_parameters_are_refused_by_name_unless_the_task_ignores_them() {
    let rig = Rig::new();
    let refusal = |fields: &[(&str, &str)]| rig.post("/uws/echo/async", fields).is(400);
    refusal(&[("txet", "hi")]).says("no parameter \"txet\"");
    refusal(&[("number", "many")]).says("\"number\" must be a number");
    refusal(&[("text", "--help")]).says("leading dash");
    refusal(&[("text", "a"), ("TEXT", "b")]).says("takes one value");
    refusal(&[RUN]).says("\"text\" is required");
    assert_eq!(rig.document("/uws/echo/async").outline(), "");
    let job = rig.create("tap", &[("QUERY", "q"), ("tapclient", "any")]);
    assert_eq!(rig.document(&job).parameters(), [("query", "q")]);
}

#[test]
fn parameters_can_be_added_and_changed_only_while_pending() {
    let rig = Rig::new();
    let job = rig.create("echo", &[("tag", "old")]);
    rig.post(&format!("{job}/phase"), &[RUN]).is(400).says("\"text\" is required");
    assert_eq!(location(rig.post(&format!("{job}/parameters"), &[("Text", "one"), ("runId", "second")])), job);
    assert_eq!(location(rig.post(&job, &[("TAG", "new")])), job);
    let put = |name: &str| rig.request("PUT", &format!("{job}/parameters/{name}")).body("text/plain", "7").send();
    assert_eq!(location(put("number")), job);
    put("phase").is(400).says("no parameter");
    rig.post(&job, &[("text", "two"), ("number", "x"), RUN]).is(400);
    let document = rig.document(&job);
    assert_eq!(document.parameters(), [("text", "one"), ("number", "7"), ("tag", "new")]);
    assert_eq!((document.text("runId"), document.text("phase")), ("second", "PENDING"));

    rig.set(&job, RUN);
    rig.post(&format!("{job}/parameters"), &[("text", "late")]).is(403);
    put("number").is(403);
    rig.until(&job, "COMPLETED");
    assert_eq!(rig.text(&job, "results/result"), "one|7|new|");
}

#[test]
fn any_text_comes_back_as_it_was_sent() {
    let rig = Rig::new();
    let (markup, control) = ("<a b=\"c\">]]>&amp;\r\n\té 🌊 ", "bell \u{7} \u{ffff}");
    let document =
        rig.document(&rig.create("echo", &[("text", markup), ("tag", "x"), ("tag", control), ("RUNID", "<&>")]));
    assert_eq!((document.parameters()[0].1, document.text("runId")), (markup, "<&>"));
    let by_reference = document.all("parameter").last().unwrap();
    assert_eq!(by_reference.get("byReference"), "true");
    assert_eq!(rig.get(&by_reference.text).is(200).text(), control);
}

#[test]
fn uploads_reach_the_command_and_are_shown_by_reference() {
    let rig = Rig::new();
    let large: Vec<u8> = (0..300_000u32).map(|n| (n % 251) as u8).collect();
    let parts = [("DATA", Some("../big.fits"), &*large), ("more", Some("a.txt"), b"a"), ("more", Some("b.txt"), b"b")];
    let job = location(rig.request("POST", "/uws/cat/async?PHASE=RUN").multipart(&parts).send());
    let document = rig.until(&job, "COMPLETED");
    assert_eq!(document.parameters()[0], ("data", &*format!("{job}/parameters/data")));
    assert!(document.all("parameter").all(|parameter| parameter.get("byReference") == "true"));
    let files: Vec<_> = document.all("parameter").map(|parameter| rig.get(&parameter.text).is(200).body).collect();
    assert_eq!(files, [&*large, b"a", b"b"]);
    assert_eq!(rig.get(&format!("{job}/results/result")).body, files.concat());
}

#[test]
fn every_way_of_attaching_a_file_gives_the_same_job() {
    let rig = Rig::new();
    let create = || rig.request("POST", "/uws/cat/async");
    let draft = || location(create().multipart(&[("data", Some("old"), b"old")]).send());
    // STILTS starts with an empty line, and has a boundary that RFC 2046 does not allow.
    let odd = "<<<--------------MULTIPART-BOUNDARY------->>>";
    let body = format!(
        "\r\n--{odd}\r\nContent-Disposition: form-data; name=\"data\"; filename=\"data\"\r\n\r\n<new/>\r\n--{odd}--\r\n"
    );
    let ways = [
        create().multipart(&[("data", None, &b"param:p1"[..]), ("p1", Some("x.xml"), b"<new/>")]),
        create().multipart(&[("UPLOAD", None, &b"data,param:p1"[..]), ("p1", None, b"<new/>")]),
        create().body(&format!("multipart/form-data; boundary=\"{odd}\""), body),
        rig.request("POST", "/uws/cat/async?UPLOAD=data,param:p1").multipart(&[("p1", Some("x.xml"), b"<new/>")]),
        create().body("text/xml", "<new/>"),
        rig.request("POST", &format!("{}/parameters", draft())).multipart(&[("data", Some("new"), b"<new/>")]),
        rig.request("PUT", &format!("{}/parameters/data", draft())).body("application/octet-stream", "<new/>"),
    ];
    for way in ways {
        let job = location(way.send());
        rig.set(&job, RUN);
        rig.until(&job, "COMPLETED");
        assert_eq!(["results/result", "parameters/data"].map(|path| rig.text(&job, path)), ["<new/>"; 2]);
    }
}

#[test]
fn file_is_never_a_path_or_a_url_and_has_a_limit() {
    let rig = Rig::new();
    for field in
        [("data", "towpath.toml"), ("data", "param:absent"), ("UPLOAD", &format!("data,{}/healthz", rig.server.url))]
    {
        rig.post("/uws/cat/async", &[field]).is(400).says("must be uploaded");
    }
    let job = rig.create("cat", &[]);
    let put =
        |name: &str, bytes| rig.request("PUT", &format!("{job}/parameters/{name}")).body("a/b", vec![0; bytes]).send();
    put("data", 1_000_000).is(303);
    put("data", 999_999).is(303);
    put("more", 2).is(413).says("1MB");
    rig.request("POST", &job).multipart(&[("more", Some("m"), b"12")]).send().is(413);
    assert_eq!(rig.document(&job).ids("parameter"), ["data"]);
}
