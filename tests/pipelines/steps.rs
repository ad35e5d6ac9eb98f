//! Pipelines through the library.

use crate::fixture::{Switch, config, node, output, reaches};
use crate::support::Sandbox;
use serde_json::json;
use std::io::Write;
use towpath::{Builder, Caller, Engine, ErrorCode, JobFilter, Limits, Link, Phase, Pipeline, Step, Task, Termination};

const TASKS: &str = r#"
[tasks.print]
command = ["printf", "{text}"]
params.text.type = "string"

[tasks.count]
command = ["seq", "{to}"]
params.to.type = "integer"

[tasks.echo]
command = ["echo", "<{}>"]

[tasks.cat]
command = ["cat", "{file}"]
params.file.type = "file"

[tasks.sizes]
command = 'for file in {files}; do echo $(wc -c < "$file"); done'
shell = true
params.files = { type = "file", multiple = true }
"#;

fn with_tasks(sandbox: &Sandbox) -> Builder {
    let save = Task::blocking("save", |length: usize, context| {
        context.result("part.txt")?.write_all("x".repeat(length).as_bytes())?;
        Ok(())
    });
    node(sandbox).config(config(sandbox, TASKS)).task(save)
}

fn print(text: &str) -> Step {
    Step::new("print").params(json!({"text": text}))
}

/// The output of the step named `last`.
async fn run(engine: &Engine, pipeline: Pipeline) -> String {
    output(engine, engine.submit_pipeline(&pipeline).await.unwrap().job("last").unwrap()).await
}

/// Why the step named `last` ended in ERROR.
async fn failure(engine: &Engine, pipeline: Pipeline) -> String {
    let last = engine.submit_pipeline(&pipeline).await.unwrap().job("last").unwrap();
    let failed = reaches(engine, last, Phase::Error).await;
    assert_eq!(failed.attempts, 0);
    failed.reason.unwrap()
}

fn echo_lines_of(first: Step) -> Pipeline {
    Pipeline::new().step("last", Step::new("echo").items_from(Link::output("first"))).step("first", first)
}

#[tokio::test]
async fn lines_become_items_whatever_their_ends() {
    let sandbox = Sandbox::new();
    let engine = with_tasks(&sandbox).open().await.unwrap();
    assert_eq!(run(&engine, echo_lines_of(print(r"a b\r\n\n  \n-c\nlast"))).await, "<a b>\n<-c>\n<last>\n");
    assert_eq!(run(&engine, echo_lines_of(print(""))).await, "");
    assert!(failure(&engine, echo_lines_of(print(r"a\0b"))).await.contains("NUL"));
    assert!(failure(&engine, echo_lines_of(print("%5000000s"))).await.contains("longer than the limit"));
}

#[tokio::test]
async fn line_never_runs_on_into_the_next_items_stream() {
    let sandbox = Sandbox::new();
    let engine = with_tasks(&sandbox).open().await.unwrap();
    let pipeline = Pipeline::new()
        .step("first", Step::new("save").items([2, 0, 3]))
        .step("last", Step::new("echo").items_from(Link::result("first", "part.txt")));
    assert_eq!(run(&engine, pipeline).await, "<xx>\n<xxx>\n");
}

#[tokio::test]
async fn handlers_split_map_and_gather_in_item_order_over_many_chunks() {
    let sandbox = Sandbox::new();
    let builder = with_tasks(&sandbox)
        .task(Task::blocking("split", |from: u64, _| Ok((from..from + 1_000).collect::<Vec<_>>())))
        .task(Task::blocking("double", |number: u64, _| Ok(2 * number)));
    let engine = builder.open().await.unwrap();
    let pipeline = Pipeline::new()
        .step("split", Step::new("split").items((0..40).map(|block| block * 1_000)))
        .step("map", Step::new("double").items_from(Link::output("split")))
        .step("last", Step::new("cat").file_from("file", Link::output("map")));
    assert!(run(&engine, pipeline).await == (0..40_000).map(|number| format!("{}\n", 2 * number)).collect::<String>());
}

#[tokio::test]
async fn parameter_that_takes_several_files_gets_one_for_each_item_among_its_other_files() {
    let sandbox = Sandbox::new();
    let engine = with_tasks(&sandbox).open().await.unwrap();
    sandbox.write("part.txt", "local");
    let lengths: Vec<_> = [0, 100_000].into_iter().chain(30_000..30_012).collect();
    let last = Step::new("sizes").file_from("files", Link::result("save", "part.txt"));
    let pipeline = Pipeline::new()
        .step("save", Step::new("save").items(lengths.clone()))
        .step("last", last.file("files", sandbox.path("part.txt")));
    let expected: String = lengths.iter().chain(&[5]).map(|length| format!("{length}\n")).collect();
    assert_eq!(run(&engine, pipeline).await, expected);
}

#[tokio::test]
async fn missing_result_ends_the_step_and_is_named() {
    let sandbox = Sandbox::new();
    let engine = with_tasks(&sandbox).open().await.unwrap();
    let link = || Link::result("save", "parts.txt");
    let steps = [Step::new("cat").file_from("file", link()), Step::new("echo").items_from(link())];
    for last in steps {
        let why = failure(&engine, Pipeline::new().step("save", Step::new("save").items([1])).step("last", last)).await;
        assert!(why.contains(r#"the result "parts.txt""#) && why.contains(r#"did you mean "part.txt"?"#), "{why}");
    }
}

#[tokio::test]
async fn step_keeps_its_copy_when_the_earlier_job_is_deleted() {
    let sandbox = Sandbox::new();
    let engine = with_tasks(&sandbox).open().await.unwrap();
    let pipeline = Pipeline::new()
        .step("first", Step::new("count").params(json!({"to": 50_000})))
        .step("last", Step::new("cat").file_from("file", Link::output("first")));
    let steps = engine.submit_pipeline(&pipeline).await.unwrap().steps;
    let copied = output(&engine, steps[1].id).await;
    assert!(copied == output(&engine, steps[0].id).await);
    engine.remove(steps[0].id).await.unwrap();
    let kept = engine.read(steps[1].id, 1, towpath::Source::Upload("file/output".into())).await.unwrap();
    assert!(kept.bytes().await.unwrap() == copied.as_bytes());
}

#[tokio::test]
async fn step_waits_for_a_node_that_has_its_task() {
    let sandbox = Sandbox::new();
    let engine = with_tasks(&sandbox).task(Task::elsewhere("shout")).open().await.unwrap();
    let pipeline = Pipeline::new()
        .step("first", print(r"a\nb"))
        .step("last", Step::new("shout").items_from(Link::output("first")));
    let steps = engine.submit_pipeline(&pipeline).await.unwrap().steps;
    reaches(&engine, steps[0].id, Phase::Completed).await;
    assert!(engine.job(steps[1].id).await.unwrap().waiting.unwrap().contains("no live node knows task shout"));

    let shout = Task::blocking("shout", |text: String, _| Ok(text.to_uppercase()));
    let _other = node(&sandbox).task(shout).open().await.unwrap();
    assert_eq!(engine.values::<String>(steps[1].id).await.unwrap(), ["A", "B"]);
}

#[tokio::test]
async fn pipeline_is_terminated_as_one_and_a_failed_step_is_retried_with_those_behind_it() {
    let (sandbox, switch) = (Sandbox::new(), Switch::default());
    let engine = with_tasks(&sandbox).task(switch.gate("gate")).task(switch.flaky("flaky")).open().await.unwrap();
    let stopped = engine.submit_pipeline(&echo_lines_of(Step::new("gate"))).await.unwrap();
    let failed = engine.submit_pipeline(&echo_lines_of(Step::new("flaky"))).await.unwrap();
    let ids: Vec<_> = stopped.steps.iter().map(|step| step.id).collect();
    assert_eq!(engine.terminate(Termination::Session(stopped.session)).await.unwrap(), ids);

    reaches(&engine, failed.steps[1].id, Phase::Error).await;
    switch.turn_on();
    engine.retry(failed.steps[0].id).await.unwrap();
    assert_eq!(output(&engine, failed.steps[1].id).await, "<mended>\n");
}

#[tokio::test]
async fn pipeline_with_any_mistake_is_refused_whole_with_its_line() {
    let sandbox = Sandbox::new();
    let engine = with_tasks(&sandbox).open().await.unwrap();
    for (rest, line, words) in [
        ("task = 'ecoh'", 4, r#"did you mean "echo"?"#),
        ("", 3, "needs a task"),
        ("task = 'echo'", 3, "stands for an item"),
        ("task = 'echo'\nitems.from = 'frist'", 5, r#"did you mean "first"?"#),
        ("task = 'echo'\nitems = 'first'", 5, r#"{ from = "STEP" }"#),
        ("task = 'echo'\nitems.form = 'first'", 5, "unknown field `form`"),
        ("task = 'noop'\nretrys = 1", 5, r#"did you mean "retries"?"#),
        ("task = 'count'\nparams.too = 1", 5, r#"did you mean "to"?"#),
        ("task = 'count'\nparams.to = 'many'", 5, "a whole number"),
        ("task = 'cat'", 3, r#""file" is required"#),
        ("task = 'cat'\nparams.file.from = 'first'", 5, "goes under files"),
        ("task = 'cat'\nfiles.fiel.from = 'first'", 5, r#"did you mean "file"?"#),
        ("task = 'cat'\nfiles.file = 'none.txt'", 5, "none.txt"),
        ("task = 'noop'\nafter = 'second'", 3, "second needs second"),
        (
            "task = 'noop'\nafter = ['first', 'c']\n[steps.c]\ntask = 'cat'\nfiles.file.from = 'second'",
            3,
            "needs c needs",
        ),
    ] {
        sandbox.write("pipeline.toml", format!("[steps.first]\ntask = 'noop'\n[steps.second]\n{rest}"));
        let submitted = async { engine.submit_pipeline(&Pipeline::read(sandbox.path("pipeline.toml"))?).await };
        let why = submitted.await.expect_err(rest).to_string();
        assert!(why.contains(&format!("pipeline.toml:{line}: step \"second\": ")) && why.contains(words), "{why}");
    }
    assert_eq!(engine.jobs(JobFilter::default()).await.unwrap(), []);
}

#[tokio::test]
async fn pipeline_that_does_not_fit_in_the_queue_leaves_no_step_behind() {
    let sandbox = Sandbox::new();
    let engine = node(&sandbox).limits(Limits { max_active: Some(1), max_queued: Some(1) }).open().await.unwrap();
    let noop = || Step::new("noop");
    let two = Pipeline::new().step("a", noop()).step("last", noop().after("a"));
    let refusal = engine.submit_pipeline(&two.clone().step("c", noop().after("a"))).await.unwrap_err();
    assert_eq!(refusal.code(), ErrorCode::Full);
    assert_eq!(engine.jobs(JobFilter::default()).await.unwrap(), []);
    assert_eq!(run(&engine, two).await, "null\n");
}

#[tokio::test]
async fn untrusted_caller_gains_nothing_through_a_pipeline() {
    let sandbox = Sandbox::new();
    let engine = with_tasks(&sandbox).open().await.unwrap().acting_as(Caller::Owner("search".into()));
    assert!(failure(&engine, echo_lines_of(print(r"a\n--help"))).await.contains("leading dash"));
    let local = Step::new("cat").file("file", sandbox.path("towpath.toml"));
    let appended = print("").items_from(Link::output("first"));
    for last in [local, appended] {
        let pipeline = Pipeline::new().step("first", print("a")).step("last", last);
        assert_eq!(engine.submit_pipeline(&pipeline).await.unwrap_err().code(), ErrorCode::Forbidden);
    }
}

#[test]
fn json_form_gives_the_same_pipeline_back() {
    let last = Step::new("cat").file_from("file", Link::result("z", "a.txt")).items(["a"]).after("z");
    let policy = towpath::Policy { retries: Some(2), ..Default::default() };
    let pipeline = Pipeline::new().session("nightly").step("z", print("a").policy(policy)).step("a", last);
    assert_eq!(serde_json::from_str::<Pipeline>(&serde_json::to_string(&pipeline).unwrap()).unwrap(), pipeline);
}
