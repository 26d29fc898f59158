#![doc = include_str!("../../docs/files.md")]

#[cfg(feature = "csv")]
mod csv;
mod disk;

#[cfg(feature = "csv")]
pub use self::csv::{BlankNext, Cell, CsvLog, CsvWriter, DecimalMark, LogSummary, ToCells};
