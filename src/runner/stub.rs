//! The outline of the process runner, which does not run programs yet.

use super::*;
use crate::model::*;
use std::sync::Arc;
pub(crate) struct Supervisor;
impl Supervisor {
    pub fn start(_: usize) -> Result<Arc<Self>> {
        Ok(Arc::new(Self))
    }
    pub fn renew(&self, _: std::time::Instant) {}
    pub fn suspend(&self) {}
}
pub(crate) struct Program {
    pub command: Arc<Command>,
    pub declaration: Option<Arc<task::Declaration>>,
    pub echo: bool,
}
pub(crate) struct ProcessRunner;
impl ProcessRunner {
    pub fn new(_: Arc<Supervisor>, _: Seat) -> Self {
        Self
    }
    pub fn run(&mut self, _: &Program, _: &Devices, _: &[Attempt], _: &mut dyn FnMut(usize, Outcome)) {}
    pub fn appetite(&self, _: &Program) -> usize {
        1
    }
    pub fn retire(&mut self, _: &Program) {}
    pub fn retire_all(&mut self) {}
    pub fn is_warm(&self, _: &Program) -> bool {
        false
    }
    pub fn ask(&mut self, _: &str, _: &FailedAttempt, _: Option<&std::path::Path>) -> Result<Directive> {
        Ok(Default::default())
    }
}
