//! The node: the part of an engine that runs attempts.
//!
//! The station is its side of the commit loop, the desk is where claimed items wait for slots, and each slot is a thread.

mod desk;
mod devices;
mod floor;
mod judge;
mod slot;
mod station;

pub use judge::ErrorHandler;
pub(super) use judge::{HandlerMaker, maker};
pub use slot::{Next, Ran};
pub(super) use station::Station;

use super::Engine;
use crate::runner::handler::Handler;
use crate::runner::{Context, Program, States, Supervisor};
use futures_util::future::BoxFuture;
use std::sync::Arc;

pub(super) use desk::Desk;
pub(super) use devices::count as count_devices;

/// How the items of one task or typed-in command are run.
pub(super) struct Runnable {
    pub body: Body,
    pub error_handler: Option<HandlerMaker>,
}

pub(super) enum Body {
    Program(Program),
    Handler(Handler),
}

pub(super) type Wrapper = Box<dyn Fn(&Context, Next<'_>) -> Ran + Send + Sync>;
pub(super) type IdleHook = Arc<dyn Fn(Engine) -> BoxFuture<'static, ()> + Send + Sync>;

/// All that the threads of a node share.
pub(super) struct Workshop {
    pub desk: Desk,
    pub supervisor: Arc<Supervisor>,
    pub judges: judge::Judges,
    /// For jobs whose task has none of its own.
    pub error_handler: Option<HandlerMaker>,
    pub wrapper: Option<Wrapper>,
    pub idle_hook: Option<IdleHook>,
    pub states: States,
    /// Where typed-in commands' output is copied as it comes.
    pub echo: Option<Arc<crate::runner::Echo>>,
    /// Children were paused, and wait for a heartbeat.
    pub must_renew: std::sync::atomic::AtomicBool,
}

impl Runnable {
    fn is_warm(&self) -> bool {
        matches!(&self.body, Body::Program(program) if program.command.warm)
    }
}
