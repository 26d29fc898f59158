//! Logs in, tables out.

mod actions;
mod cell;
mod export;
mod header;
mod log;
mod number;
mod records;
mod sheet;
mod transitions;

pub use cell::{Cell, ToCells};
pub use export::CsvWriter;
pub use log::CsvLog;
pub use number::DecimalMark;
pub use transitions::{BlankNext, LogSummary};
