//! The models, against the host's glibc and musl.

mod binding;
mod oracle;
mod stdio;
mod strings;
