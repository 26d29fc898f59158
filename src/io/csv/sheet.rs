//! The chosen columns of a file, row by row.

use std::ops::{ControlFlow, Range};
use std::path::Path;

use super::header::Header;
use super::number::{DecimalMark, Notation};
use super::records::{Fault, Records, Source, trimmed};
use crate::{Point, Result};

/// The bytes of the file in a batch. The first is small, because the search for a decimal mark seldom needs more.
const FIRST_BATCH: u64 = 1 << 12;
const BATCH: u64 = 1 << 19;

pub(super) struct Sheet<'a> {
    pub source: Source<'a>,
    header: Header,
    notation: Notation,
}

impl<'a> Sheet<'a> {
    /// Finds the named columns. Unless the decimal mark is `stated`, it is that of the first number which shows
    /// one, among the first `numeric` of them.
    pub fn open(path: &'a Path, names: &[&str], numeric: usize, stated: Option<DecimalMark>) -> Result<Self> {
        let source = Source::open(path)?;
        let header = Header::find(&source, names)?;
        let mut sheet = Self { source, header, notation: Notation { mark: stated, trusts_groups: true } };
        if stated.is_none() {
            let mut mark = None;
            sheet.visit(|row| {
                mark = (0..numeric).find_map(|column| DecimalMark::shown_by(row.cell(column)));
                Ok(if mark.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            // Where commas part the cells, a point is a decimal mark unless the file shows otherwise.
            let has_commas = sheet.header.separator == b',';
            let trusts_groups = has_commas && mark == Some(DecimalMark::Point);
            sheet.notation =
                Notation { mark: mark.or(has_commas.then_some(DecimalMark::Point)), trusts_groups };
        }
        Ok(sheet)
    }

    /// Shows `take` each row that is not blank. Meanwhile another thread cuts the next rows into cells.
    pub fn visit(&self, mut take: impl FnMut(&Row<'_>) -> Result<ControlFlow<()>, Fault>) -> Result<()> {
        let mut records = self.source.records(self.header.end, self.header.separator)?;
        let (mut ready, mut filling) = (Batch::default(), Batch::default());
        ready.fill(&mut records, &self.header, FIRST_BATCH);
        let mut is_first = true;
        loop {
            let flow = if ready.is_last || std::mem::take(&mut is_first) {
                let flow = ready.show(self, &mut take);
                if !ready.is_last && matches!(flow, Ok(ControlFlow::Continue(()))) {
                    filling.fill(&mut records, &self.header, BATCH);
                }
                flow
            } else {
                rayon::in_place_scope(|scope| {
                    scope.spawn(|_| filling.fill(&mut records, &self.header, BATCH));
                    ready.show(self, &mut take)
                })
            };
            if flow.map_err(|fault| self.source.locate(fault))?.is_break() || ready.is_last {
                return Ok(());
            }
            std::mem::swap(&mut ready, &mut filling);
        }
    }
}

/// The chosen cells of consecutive rows.
#[derive(Default)]
struct Batch {
    /// Each cell is followed by a line feed.
    text: String,
    /// Where each cell begins, and then where the next would.
    starts: Vec<usize>,
    /// Each row's place in the file, and whether the header came again just before it.
    rows: Vec<(u64, bool)>,
    follows_header: bool,
    is_last: bool,
    /// What is wrong with the row after these.
    fault: Option<Fault>,
}

impl Batch {
    fn fill(&mut self, records: &mut Records<'_>, header: &Header, bytes: u64) {
        self.text.clear();
        self.starts.splice(.., [0]);
        self.rows.clear();
        let end = records.offset() + bytes;
        while !self.is_last && (records.offset() < end || self.follows_header) {
            match self.read_row(records, header) {
                Ok(has_more) => self.is_last = !has_more,
                Err(fault) => (self.is_last, self.fault) = (true, Some(fault)),
            }
        }
    }

    fn read_row(&mut self, records: &mut Records<'_>, header: &Header) -> Result<bool, Fault> {
        let offset = records.offset();
        let Some(record) = records.next()? else { return Ok(false) };
        let is_blank_from = |first: usize| (first..record.len()).all(|at| trimmed(&record[at]).is_empty());
        if is_blank_from(0) {
            return Ok(true);
        }
        if header.is_repeated_by(record) {
            self.follows_header = true;
            return Ok(true);
        }
        if !is_blank_from(header.names.len()) {
            let (cells, names) = (record.len(), header.names.len());
            let remedy = "put quotation marks around a cell that holds the separator, as a decimal comma may";
            return Err(Fault::in_row(
                offset,
                format!("the row has {cells} cells, but the header {names}; {remedy}"),
            ));
        }
        for &column in &header.columns {
            self.text.push_str(record.get(column).map_or("", trimmed));
            self.text.push('\n');
            self.starts.push(self.text.len());
        }
        self.rows.push((offset, std::mem::take(&mut self.follows_header)));
        Ok(true)
    }

    fn show(
        &mut self,
        sheet: &Sheet<'_>,
        take: &mut impl FnMut(&Row<'_>) -> Result<ControlFlow<()>, Fault>,
    ) -> Result<ControlFlow<()>, Fault> {
        let (Sheet { header, notation, .. }, text) = (sheet, &self.text);
        for (index, &(offset, follows_header)) in self.rows.iter().enumerate() {
            let starts = &self.starts[index * header.columns.len()..];
            if take(&Row { header, notation: *notation, text, starts, offset, follows_header })?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.fault.take().map_or(Ok(ControlFlow::Continue(())), Err)
    }
}

/// One row. Its columns are numbered in the order in which they were asked for.
pub(super) struct Row<'a> {
    header: &'a Header,
    pub notation: Notation,
    text: &'a str,
    starts: &'a [usize],
    pub offset: u64,
    /// Whether the row begins another of several files that were joined.
    pub follows_header: bool,
}

impl Row<'_> {
    #[inline]
    pub fn cell(&self, column: usize) -> &str {
        &self.text[self.starts[column]..self.starts[column + 1] - 1]
    }

    /// Several cells as one text.
    #[inline]
    pub fn cells(&self, columns: Range<usize>) -> &str {
        &self.text[self.starts[columns.start]..self.starts[columns.end]]
    }

    #[inline]
    pub fn number(&self, column: usize) -> Result<f64, Fault> {
        self.notation.number(self.cell(column)).map_err(|cause| self.fault(column, cause))
    }

    /// The point whose coordinates begin at a column.
    #[inline]
    pub fn point<X: Point>(&self, first: usize) -> Result<X, Fault> {
        let mut fault = None;
        let point = X::from_fn(|axis| {
            self.number(first + axis).unwrap_or_else(|found| {
                fault.get_or_insert(found);
                f64::NAN
            })
        });
        fault.map_or(Ok(point), Err)
    }

    #[cold]
    pub fn fault(&self, column: usize, cause: impl Into<String>) -> Fault {
        let name = self.header.columns.get(column).map(|&at| self.header.names[at].clone());
        Fault { offset: self.offset, column: name, cause: cause.into() }
    }
}
