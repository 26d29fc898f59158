//! Pictures of values, policies and errors, as SVG. This needs the feature `plot`.
//!
//! | Call | Shows |
//! |---|---|
//! | [`value_and_policy`] | Both against one coordinate, with the cell edges and a certificate's band |
//! | [`heat_maps`] | Both over two coordinates |
//! | [`error_curves`] | Errors against bins or steps, on logarithmic axes |
//!
//! Each returns a [`Figure`], to be labelled and saved. Its labels stay text, so an editor can restyle them.

mod canvas;
mod curves;
mod errors;
mod figure;
mod maps;
mod scale;
mod subject;

pub use curves::value_and_policy;
pub use errors::error_curves;
pub use figure::Figure;
pub use maps::heat_maps;
pub use subject::Subject;
