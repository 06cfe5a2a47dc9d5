//! Which credentials are used, and how they become access tokens.

mod credentials;
mod key;
#[cfg(test)]
mod tests;
mod tokens;

pub(crate) use credentials::SignIn;
