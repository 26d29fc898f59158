//! Storages for models on a product grid.
