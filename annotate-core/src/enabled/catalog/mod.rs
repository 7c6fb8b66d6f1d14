//! What is kept for the life of the process: domains, categories, and the label of each site.
//!
//! It keeps its own copies of names, since the shared library that gave one may be unloaded.

mod cache;
mod category;
mod domain;
mod label;
mod limits;

pub(crate) use cache::{CacheKey, Cached};
pub(crate) use category::Category;
pub(crate) use domain::DomainInfo;
pub(crate) use label::Label;
pub(crate) use limits::{warn_of_long_text, warn_of_too_many_domains, within_limit};
