//! The manual, one topic a page. The pages on [bounds](crate::bounds), [certificates](crate::Certificate) and
//! files stand with their items.

macro_rules! pages {
    ($($name:ident),*) => {$(
        #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
        pub mod $name {}
    )*};
}

pages!(modelling, choosing, method, solvers, quantizers, learning, diffusions);
pages!(performance, quantecon, architecture);
