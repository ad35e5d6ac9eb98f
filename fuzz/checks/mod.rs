//! What the fuzzer checks. Under `cargo fuzz` this is a module of the crate, so it reaches parsers that are not public.

pub mod form;
pub mod input;
pub mod protocol;
pub mod shell;
pub mod spellings;
pub mod template;
pub mod uws;

use std::sync::LazyLock;
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());

/// The fuzzer's bytes, read as choices. Past their end, every choice is the first.
struct Choices<'a>(&'a [u8]);

impl<'a> Choices<'a> {
    fn below(&mut self, count: usize) -> usize {
        self.0.split_off_first().map_or(0, |byte| usize::from(*byte) % count)
    }

    fn one_of<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// The bytes up to the next `~`.
    fn bytes(&mut self) -> &'a [u8] {
        let mut halves = self.0.splitn(2, |byte| *byte == b'~');
        let first = halves.next().unwrap_or_default();
        self.0 = halves.next().unwrap_or_default();
        first
    }

    fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes()).into()
    }
}
