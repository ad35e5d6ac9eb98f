//! Prints what the engine logs: in plain words for people, or as JSON lines for a collector.

use std::fmt::{self, Write};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// How the log is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

pub(crate) fn install(format: Format, level: LevelFilter) {
    // A line for every job and request would bury what a person at a terminal needs to see.
    let events = if format == Format::Json { level } else { LevelFilter::OFF };
    let wanted =
        Targets::new().with_targets([("towpath", level), ("towpath::event", events)]).with_default(Level::ERROR);
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_writer(std::io::stderr);
    let layers = tracing_subscriber::registry()
        .with(wanted)
        .with((format == Format::Text).then_some(PlainWords))
        .with((format == Format::Json).then_some(json));
    // It fails only if one is installed already.
    let _ = tracing::subscriber::set_global_default(layers);
}

struct PlainWords;

impl<S: Subscriber> Layer<S> for PlainWords {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line::default();
        event.record(&mut line);
        super::say(&format!("towpath: {}{}", line.message, line.fields));
    }
}

#[derive(Default)]
struct Line {
    message: String,
    fields: String,
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, " {name}={value:?}"),
        };
    }
}
