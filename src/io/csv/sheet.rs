//! The chosen columns of a file, row by row.

use std::ops::{ControlFlow, Range};
use std::path::Path;

use super::cell::is_total;
use super::header::Header;
use super::number::{DecimalMark, Notation};
use super::records::{CsvFile, Fault, Records, trimmed};
use crate::error::Result;
use crate::point::Point;

/// The bytes of the file in a batch, which repay a task and still fit in the cache.
const BATCH: u64 = 1 << 19;

type TakeRow<'a> = &'a mut dyn FnMut(&CsvRow<'_>) -> Result<ControlFlow<()>, Fault>;

pub(super) struct Sheet<'a> {
    pub source: CsvFile<'a>,
    header: Header,
    notation: Notation,
}

impl<'a> Sheet<'a> {
    /// Finds the named columns. Unless the decimal mark is `stated`, it is that of the first number which shows
    /// one, among the first `numeric` of them.
    pub fn open(path: &'a Path, names: &[&str], numeric: usize, stated: Option<DecimalMark>) -> Result<Self> {
        let source = CsvFile::open(path)?;
        let header = Header::find(&source, names)?;
        let mut sheet = Self { source, header, notation: Notation { mark: stated, trusts_groups: true } };
        if stated.is_none() {
            let mut mark = None;
            sheet.visit(&mut |row| {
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
    pub fn visit(&self, take: TakeRow<'_>) -> Result<()> {
        let records = self.source.records(self.header.end, self.header.separator)?;
        let mut splitter = RowSplitter {
            records,
            header: &self.header,
            follows_header: false,
            totals: 0,
            holds_total: false,
        };
        let (mut ready, mut filling) = (Batch::default(), Batch::default());
        splitter.fill(&mut ready);
        loop {
            let flow = rayon::in_place_scope(|scope| {
                if !ready.is_last {
                    scope.spawn(|_| splitter.fill(&mut filling));
                }
                ready.show(self, take)
            });
            if flow.map_err(|fault| self.source.locate(fault))?.is_break() || ready.is_last {
                return Ok(());
            }
            std::mem::swap(&mut ready, &mut filling);
        }
    }
}

/// Picks out the rows that hold data, and their chosen cells.
struct RowSplitter<'a> {
    records: Records<'a>,
    header: &'a Header,
    follows_header: bool,
    /// The rows that began like a row of totals. One is taken for that only if it is the last, and the only one.
    totals: u64,
    holds_total: bool,
}

impl RowSplitter<'_> {
    fn fill(&mut self, batch: &mut Batch) {
        batch.text.clear();
        batch.starts.splice(.., [0]);
        batch.rows.clear();
        let end = self.records.offset() + BATCH;
        while !batch.is_last && (self.records.offset() < end || self.holds_total) {
            match self.read_row(batch) {
                Ok(has_more) => batch.is_last = !has_more,
                Err(fault) => (batch.is_last, batch.fault) = (true, Some(fault)),
            }
        }
        if self.holds_total {
            batch.rows.pop();
        }
    }

    fn read_row(&mut self, batch: &mut Batch) -> Result<bool, Fault> {
        let (header, offset) = (self.header, self.records.offset());
        let Some(record) = self.records.next()? else { return Ok(false) };
        let first_filled =
            |from: usize| (from..record.len()).map(|at| trimmed(&record[at])).find(|cell| !cell.is_empty());
        let Some(first) = first_filled(0) else { return Ok(true) };
        if header.is_repeated_by(record) {
            self.follows_header = true;
            return Ok(true);
        }
        if first_filled(header.names.len()).is_some() {
            let (cells, names) = (record.len(), header.names.len());
            let remedy = "put quotation marks around a cell that holds the separator, as a decimal comma may";
            return Err(Fault::in_row(
                offset,
                format!("the row has {cells} cells, but the header {names}; {remedy}"),
            ));
        }
        self.holds_total = is_total(first) && {
            self.totals += 1;
            self.totals == 1
        };
        for &column in &header.columns {
            batch.text.push_str(record.get(column).map_or("", trimmed));
            batch.text.push('\n');
            batch.starts.push(batch.text.len());
        }
        batch.rows.push((offset, std::mem::take(&mut self.follows_header)));
        Ok(true)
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
    is_last: bool,
    /// What is wrong with the row after these.
    fault: Option<Fault>,
}

impl Batch {
    fn show(&mut self, sheet: &Sheet<'_>, take: TakeRow<'_>) -> Result<ControlFlow<()>, Fault> {
        let (Sheet { header, notation, .. }, text) = (sheet, &self.text);
        for (index, &(offset, follows_header)) in self.rows.iter().enumerate() {
            let starts = &self.starts[index * header.columns.len()..];
            if take(&CsvRow { header, notation: *notation, text, starts, offset, follows_header })?.is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.fault.take().map_or(Ok(ControlFlow::Continue(())), Err)
    }
}

/// One row. Its columns are numbered in the order in which they were asked for.
pub(super) struct CsvRow<'a> {
    header: &'a Header,
    pub notation: Notation,
    text: &'a str,
    starts: &'a [usize],
    pub offset: u64,
    /// Whether the row begins another of several files that were joined.
    pub follows_header: bool,
}

impl CsvRow<'_> {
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
