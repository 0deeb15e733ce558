//! Why a command could not do its work.

use std::io;
use std::path::Path;

use gfxmatrix_results::JournalError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an error of this kind, with a formatted message.
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::$kind(format!($($message)*)))
    };
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command line or the configuration asks for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Journal(#[from] JournalError),
    /// The machine lacks something, or failed.
    #[error("{0}")]
    Infrastructure(String),
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub fn infrastructure(cause: impl ToString) -> Self {
        Self::Infrastructure(cause.to_string())
    }

    pub fn usage(cause: impl ToString) -> Self {
        Self::Usage(cause.to_string())
    }

    pub fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Infrastructure(format!("{}: {cause}", path.display()))
    }
}
