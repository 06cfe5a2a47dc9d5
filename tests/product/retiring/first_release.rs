pub fn tests() -> Vec<poolwright_testkit::Trial> {
    Vec::new()
}
