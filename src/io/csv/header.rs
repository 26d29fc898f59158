//! Finding the header, which settles the separator.

use std::cmp::Reverse;

use csv::StringRecord;

use super::cell::{folded, quoted};
use super::records::{CsvFile, Fault, trimmed};
use crate::error::Result;
use crate::io::disk::invalid;

/// The later wins a tie. So a lone column is not parted by commas, which there can be decimal marks.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// The header must begin within this many bytes, so that a misspelt name does not cost a search of the whole file.
const LONGEST_TITLE: u64 = 1 << 16;
/// An error lists at most this many names of columns, to stay readable.
const SHOWN_NAMES: usize = 30;

pub(super) struct Header {
    pub separator: u8,
    /// Every column's name.
    pub names: Vec<String>,
    /// The position of each column that was asked for.
    pub columns: Vec<usize>,
    /// The byte after the header.
    pub end: u64,
}

/// A row that may be the header.
struct HeaderCandidate {
    separator: u8,
    names: Vec<String>,
    /// For each wanted name, the positions that bear it.
    matches: Vec<Vec<usize>>,
    start: u64,
    end: u64,
}

impl HeaderCandidate {
    fn missing(&self) -> usize {
        self.matches.iter().filter(|positions| positions.is_empty()).count()
    }

    /// The least is the header, or else the row that is most like one.
    fn rank(&self) -> impl Ord + use<> {
        (self.missing(), self.start, Reverse(self.names.len()))
    }
}

impl Header {
    /// The first row in which all the `wanted` names appear.
    pub fn find(source: &CsvFile<'_>, wanted: &[&str]) -> Result<Self> {
        let (mut best, mut fault) = (None::<HeaderCandidate>, None);
        for separator in SEPARATORS {
            let mut records = source.records(0, separator)?;
            let is_open = |best: &HeaderCandidate, start| best.missing() > 0 || start <= best.start;
            while let start @ ..LONGEST_TITLE = records.offset()
                && best.as_ref().is_none_or(|best| is_open(best, start))
            {
                let names = match records.next() {
                    Ok(Some(record)) => names_in(record),
                    Ok(None) => break,
                    Err(found) => {
                        fault = fault.or(Some(found));
                        break;
                    }
                };
                let matches = wanted.iter().map(|name| positions(&names, name)).collect();
                let row = HeaderCandidate { separator, names, matches, start, end: records.offset() };
                if best.as_ref().is_none_or(|best| row.rank() <= best.rank()) {
                    best = Some(row);
                }
            }
        }
        match (best, fault) {
            (Some(row), _) if row.missing() == 0 => {
                Self::of(row, wanted).map_err(|fault| source.locate(fault))
            }
            (_, Some(fault)) => Err(source.locate(fault)),
            (Some(row), None) => Err(source.locate(no_header(&row, wanted))),
            (None, None) => Err(invalid(source.path, "the file is empty")),
        }
    }

    fn of(
        HeaderCandidate { separator, names, matches, start, end }: HeaderCandidate,
        wanted: &[&str],
    ) -> Result<Self, Fault> {
        let columns: Vec<usize> = matches.iter().map(|positions| positions[0]).collect();
        for (index, (positions, name)) in matches.iter().zip(wanted).enumerate() {
            let cause = if let [first, second, ..] = positions[..] {
                format!("columns {} and {} both have this name; rename one", first + 1, second + 1)
            } else if columns[..index].contains(&positions[0]) {
                "this column was asked for twice; each part of a row needs its own".into()
            } else {
                continue;
            };
            return Err(Fault { offset: start, column: Some(name.to_string()), cause });
        }
        Ok(Self { separator, names, columns, end })
    }

    /// Whether a row is the header again, as where files were joined.
    pub fn is_repeated_by(&self, record: &StringRecord) -> bool {
        let repeats =
            |&column: &usize| record.get(column).is_some_and(|cell| name_in(cell) == self.names[column]);
        self.columns.iter().all(repeats)
    }
}

fn names_in(record: &StringRecord) -> Vec<String> {
    record.iter().map(|cell| name_in(cell).to_string()).collect()
}

/// NumPy writes its header as a comment.
fn name_in(cell: &str) -> &str {
    let name = trimmed(cell);
    name.strip_prefix("# ").unwrap_or(name)
}

/// The columns with exactly this name, or failing that, with another spelling of it.
fn positions(names: &[String], wanted: &str) -> Vec<usize> {
    let those =
        |is_match: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| is_match(&names[at])).collect();
    let exact: Vec<usize> = those(&|name| name == wanted);
    let wanted = folded(name_in(wanted));
    if exact.is_empty() { those(&|name| folded(name) == wanted) } else { exact }
}

fn no_header(nearest: &HeaderCandidate, wanted: &[&str]) -> Fault {
    let missing = wanted.iter().zip(&nearest.matches).filter(|(_, positions)| positions.is_empty());
    let missing: Vec<String> = missing.map(|(name, _)| quoted(name)).collect();
    let found: Vec<String> = nearest.names.iter().take(SHOWN_NAMES).map(|name| quoted(name)).collect();
    let (missing, found) = (missing.join(", "), found.join(", "));
    Fault::in_row(
        nearest.start,
        format!("no row names all the columns; the nearest lacks {missing}, and has {found}"),
    )
}
