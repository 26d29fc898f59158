//! Turning rows into transitions.

use std::ops::{ControlFlow, Range};

use super::actions::Actions;
use super::cell::{flag, is_missing};
use super::records::Fault;
use super::sheet::{CsvRow, Sheet};
use crate::error::Result;
use crate::learn::Transition;
use crate::point::Point;

/// Why a step has no next state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlankNext {
    /// The process ended, and nothing more is paid.
    Ended,
    /// Only the recording ended. The step is left out, since where it led is unknown.
    CutShort,
}

/// What a learner was given from a log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogSummary {
    /// The transitions learned.
    pub transitions: u64,
    /// How many of those ended the process.
    pub endings: u64,
    /// The steps left out, because the recording stopped before their next state.
    pub unfinished: u64,
}

/// Where each part of a transition is among the chosen columns. The state comes first.
pub(super) struct Columns {
    /// `None` if the next state is that of the next row.
    pub next: Option<Range<usize>>,
    pub cost: usize,
    /// −1 if the column holds rewards.
    pub sign: f64,
    pub action: Range<usize>,
    pub ended: Option<usize>,
    pub cut_short: Option<usize>,
    pub episode: Option<usize>,
    pub blank_next: Option<BlankNext>,
}

/// Receives each transition. It is no type parameter, so that the reader is not compiled for each learner.
type Take<'a, X> = &'a mut dyn FnMut(&Transition<X>) -> Result<()>;

/// One pass over a log.
struct Pass<'a, X> {
    columns: &'a Columns,
    actions: &'a mut Actions,
    take: Take<'a, X>,
    /// A step whose next state is in the row to come, and its place in the file.
    waiting: Option<(Transition<X>, u64)>,
    episode: String,
    summary: LogSummary,
}

impl Columns {
    /// Hands each transition of the file to `take`.
    pub fn read<X: Point>(
        &self,
        sheet: &Sheet<'_>,
        actions: &mut Actions,
        take: Take<'_, X>,
    ) -> Result<LogSummary> {
        let (episode, summary) = Default::default();
        let mut pass = Pass { columns: self, actions, take, waiting: None, episode, summary };
        sheet.visit(&mut |row| pass.read(row).map(ControlFlow::Continue))?;
        pass.end_episode().map_err(|fault| sheet.source.locate(fault))?;
        Ok(pass.summary)
    }
}

impl<X: Point> Pass<'_, X> {
    fn read(&mut self, row: &CsvRow<'_>) -> Result<(), Fault> {
        let columns = self.columns;
        let is_set = |column: Option<usize>| {
            column
                .map_or(Ok(false), |column| flag(row.cell(column)).map_err(|cause| row.fault(column, cause)))
        };
        let is_blank = |mut columns: Range<usize>| columns.all(|column| is_missing(row.cell(column)));
        let state: X = row.point(0)?;
        let (ended, cut_short) = (is_set(columns.ended)?, is_set(columns.cut_short)?);

        if columns.next.is_none() {
            let is_last_state = is_blank(columns.cost..columns.action.end);
            self.arrive(row, (!is_last_state || !ended).then_some(state))?;
            if is_last_state {
                return Ok(());
            }
        }
        let action = self.actions.index(row, columns.action.clone())?;
        let step = Transition { state, action, cost: columns.sign * row.number(columns.cost)?, next: None };
        match &columns.next {
            _ if ended => self.emit(&step, row.offset),
            None if cut_short => self.lack_next(&step, row.offset, BlankNext::CutShort),
            None => {
                self.waiting = Some((step, row.offset));
                Ok(())
            }
            Some(next) => match row.point(next.start) {
                Ok(next) => self.emit(&Transition { next: Some(next), ..step }, row.offset),
                Err(fault) if !is_blank(next.clone()) => Err(fault),
                Err(_) => {
                    let meaning = if cut_short { Some(BlankNext::CutShort) } else { columns.blank_next };
                    self.lack_next(
                        &step,
                        row.offset,
                        meaning.ok_or_else(|| row.fault(next.start, BLANK_NEXT))?,
                    )
                }
            },
        }
    }

    /// Completes the waiting step, unless this row begins another episode.
    fn arrive(&mut self, row: &CsvRow<'_>, next: Option<X>) -> Result<(), Fault> {
        // A spreadsheet may name an episode on its first row alone.
        let episode = self.columns.episode.map_or("", |column| row.cell(column));
        if row.follows_header || !episode.is_empty() && episode != self.episode {
            episode.clone_into(&mut self.episode);
            self.end_episode()?;
        }
        self.waiting.take().map_or(Ok(()), |(step, offset)| self.emit(&Transition { next, ..step }, offset))
    }

    fn end_episode(&mut self) -> Result<(), Fault> {
        let meaning = self.columns.blank_next.unwrap_or(BlankNext::CutShort);
        self.waiting.take().map_or(Ok(()), |(step, offset)| self.lack_next(&step, offset, meaning))
    }

    fn lack_next(&mut self, step: &Transition<X>, offset: u64, meaning: BlankNext) -> Result<(), Fault> {
        self.summary.unfinished += u64::from(meaning == BlankNext::CutShort);
        if meaning == BlankNext::Ended { self.emit(step, offset) } else { Ok(()) }
    }

    #[inline]
    fn emit(&mut self, transition: &Transition<X>, offset: u64) -> Result<(), Fault> {
        (self.take)(transition).map_err(|refusal| Fault::in_row(offset, refusal.to_string()))?;
        self.summary.transitions += 1;
        self.summary.endings += u64::from(transition.next.is_none());
        Ok(())
    }
}

const BLANK_NEXT: &str = "the next state is missing, and nothing says whether the process ended or only the \
                          recording; name an `ended` or `cut_short` column, or set `blank_next`";
