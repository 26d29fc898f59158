//! The ways to give an explorer its model.

use std::borrow::Borrow;
use std::sync::Arc;

use crate::model::{Kernel, Mdp, Problem};

/// What [`Explorer::new`](super::Explorer::new) takes: a reference to any [`Mdp`], a [`Problem`] by value, or any
/// model in a `Box` or an `Arc`.
#[diagnostic::on_unimplemented(note = "pass a reference to the model, or put it in a `Box` or an `Arc`")]
pub trait ModelSource: Borrow<Self::Model> + Send + Sync {
    /// The model itself.
    type Model: Mdp;
}

impl<M: Mdp> ModelSource for &M {
    type Model = M;
}

impl<M: Mdp + Send> ModelSource for &mut M {
    type Model = M;
}

impl<M: Mdp + Send> ModelSource for Box<M> {
    type Model = M;
}

impl<M: Mdp + Send> ModelSource for Arc<M> {
    type Model = M;
}

impl<K: Kernel, C> ModelSource for Problem<'_, K, C>
where
    Self: Mdp + Send,
{
    type Model = Self;
}
