//! The store of the feature `remote`: [`web`] servers, and the [`buckets`] of S3 and Google Cloud Storage.
//!
//! Their clients are asynchronous, and run on a thread of their own, the [`reactor`].

mod buckets;
mod client;
mod lenient;
mod reactor;
mod transfer;
mod web;

pub use client::Network;
