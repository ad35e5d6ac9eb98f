//! Lines up rows of text in columns.

use super::harmless;
use unicode_width::UnicodeWidthStr;

#[derive(Default)]
pub(crate) struct Table {
    rows: Vec<Vec<String>>,
    widths: Vec<usize>,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        let mut table = Self::default();
        table.row(header);
        table
    }

    pub fn row(&mut self, cells: &[impl AsRef<str>]) {
        let cells: Vec<_> = cells.iter().map(|cell| harmless(cell.as_ref())).collect();
        self.widths.resize(self.widths.len().max(cells.len()), 0);
        for (width, cell) in self.widths.iter_mut().zip(&cells) {
            *width = cell.width().max(*width);
        }
        self.rows.push(cells);
    }

    /// The rows added since the last call. Later ones stay in line with them where they fit.
    pub fn take(&mut self) -> String {
        let mut text = String::new();
        for row in self.rows.drain(..) {
            let pad = |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width + 2 - cell.width()));
            text += row.iter().zip(&self.widths).map(pad).collect::<String>().trim_end();
            text.push('\n');
        }
        text
    }
}
