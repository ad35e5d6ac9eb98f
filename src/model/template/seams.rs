//! Refuses values that are harmless one by one, and make an option or a `..` with what stands beside them.

use crate::model::{Error, Result};
use bstr::ByteSlice;
use std::ops::Range;

/// An argument as the program will see it, or a script as though its values had been typed in.
#[derive(Default)]
pub(super) struct Seams {
    text: Vec<u8>,
    values: Vec<Range<usize>>,
}

impl Seams {
    pub fn add_text(&mut self, text: impl IntoIterator<Item = u8>) {
        self.text.extend(text);
    }

    pub fn add_value(&mut self, value: &[u8]) {
        self.values.push(self.text.len()..self.text.len() + value.len());
        self.text.extend_from_slice(value);
    }

    /// `separators` are the bytes between words, of which an argument has none.
    pub fn check(&self, separators: &[u8]) -> Result<()> {
        let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| separators.contains(byte));
        let halves = |at: usize| self.text.split_at_checked(at).unwrap_or_default();
        for (index, value) in self.values.iter().enumerate() {
            for (before, after) in [halves(value.start), halves(value.end)] {
                let rest = after.strip_prefix(b".").filter(|_| before.ends_with_str("/."));
                if rest.is_some_and(|rest| rest.starts_with(b"/") || is_edge(rest.first())) {
                    return Err(Error::invalid("a value makes \"..\" with what is beside it in a path; give another"));
                }
            }
            let (before, after) = halves(value.start);
            let text_follows = self.values.get(index + 1).is_none_or(|next| next.start > value.end);
            if value.is_empty() && text_follows && is_edge(before.last()) && after.starts_with(b"-") {
                return Err(Error::invalid(
                    "an empty value would leave the dash after it to start an option; give one",
                ));
            }
        }
        Ok(())
    }
}
