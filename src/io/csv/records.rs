//! The rows of a file as text, under one separator.

use std::fs::File;
use std::io::{BufReader, Chain, Read, Seek, SeekFrom, Take};
use std::path::Path;

use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord};

use crate::error::{Error, Result};
use crate::io::disk::{self, failed};

/// The most bytes in one row, so that an open quotation mark does not read the whole file into memory.
const LONGEST_ROW: u64 = 1 << 20;
const BUFFER: usize = 1 << 16;
/// Follows the file. Any row ends at the first of these, unless a quotation mark was left open.
const TAIL: &[u8] = b"\n\n";

/// An open file. Rows that are appended to it later are not seen, so every pass reads the same.
pub(super) struct CsvFile<'a> {
    pub path: &'a Path,
    file: File,
    length: u64,
}

impl<'a> CsvFile<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let (file, length) = disk::open(path)?;
        Ok(Self { path, file, length })
    }

    /// The rows from the byte `start` on.
    pub fn records(&self, start: u64, separator: u8) -> Result<Records<'_>> {
        (&self.file).seek(SeekFrom::Start(start)).map_err(failed(self.path))?;
        let bytes = (&self.file).take(self.length.saturating_sub(start)).chain(TAIL).take(0);
        let mut settings = ReaderBuilder::new();
        settings.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(BUFFER);
        Ok(Records { source: self, start, reader: settings.from_reader(bytes), record: StringRecord::new() })
    }

    /// The error for a fault. It ends the current pass, because it reads the file again to count the lines.
    #[cold]
    pub fn locate(&self, Fault { offset, column, cause }: Fault) -> Error {
        let count_lines = || {
            (&self.file).rewind()?;
            let (mut line, mut previous) = (1, 0);
            for (position, byte) in (0..).zip(BufReader::new(&self.file).bytes()) {
                let byte = byte?;
                if position >= offset && byte != b'\r' && byte != b'\n' {
                    break;
                }
                line += u64::from(byte == b'\r' || byte == b'\n' && previous != b'\r');
                previous = byte;
            }
            Ok(line)
        };
        count_lines().map_or_else(failed(self.path), |line| Error::InvalidLine {
            path: self.path.into(),
            line,
            column,
            cause,
        })
    }
}

/// What is wrong with a row.
pub(super) struct Fault {
    /// The byte after the row before it.
    pub offset: u64,
    pub column: Option<String>,
    pub cause: String,
}

impl Fault {
    pub fn in_row(offset: u64, cause: impl Into<String>) -> Self {
        Self { offset, column: None, cause: cause.into() }
    }
}

pub(super) struct Records<'a> {
    source: &'a CsvFile<'a>,
    start: u64,
    reader: Reader<Take<Chain<Take<&'a File>, &'static [u8]>>>,
    record: StringRecord,
}

impl Records<'_> {
    /// The byte after the last row that was read.
    pub fn offset(&self) -> u64 {
        self.start + self.reader.position().byte()
    }

    /// The next row, whose cells are not yet [`trimmed`].
    pub fn next(&mut self) -> Result<Option<&StringRecord>, Fault> {
        let offset = self.offset();
        self.reader.get_mut().set_limit(LONGEST_ROW + BUFFER as u64);
        let cause = match self.reader.read_record(&mut self.record) {
            _ if self.offset() - offset > LONGEST_ROW => {
                "the row is longer than the limit of 1 MiB; is a quotation mark left open?".into()
            }
            Ok(false) => return Ok(None),
            Ok(true) if self.offset() < self.source.length + TAIL.len() as u64 => {
                return Ok(Some(&self.record));
            }
            Ok(true) => "a quotation mark is never closed".into(),
            Err(error) if matches!(error.kind(), ErrorKind::Utf8 { .. }) => {
                "the text is not UTF-8; save the file as \"CSV UTF-8\"".into()
            }
            Err(error) => error.to_string(),
        };
        Err(Fault { offset, column: None, cause })
    }
}

/// A cell without its padding, and without quotation marks that the padding hid from the parser.
#[inline]
pub(super) fn trimmed(cell: &str) -> &str {
    let is_bare = |byte: &u8| (b'#'..=b'~').contains(byte);
    if cell.as_bytes().first().is_some_and(is_bare) && cell.as_bytes().last().is_some_and(is_bare) {
        return cell;
    }
    let cell =
        cell.trim_matches(|letter: char| letter.is_whitespace() || "\u{feff}\u{200b}\u{1a}".contains(letter));
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}
