//! TLS, signing in, waiting and retrying.

mod environment;
mod plugin_tls;
mod waits;

use poolwright_testkit::Trial;

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    waits::tests().into_iter().chain(environment::tests()).chain(plugin_tls::tests())
}
