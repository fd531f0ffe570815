//! Property tests have a fixed seed, unless `scripts/fuzz` gives another.

use proptest::test_runner::{Config, RngSeed};

pub fn config() -> Config {
    let usual = Config::default();
    let rng_seed =
        if usual.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { usual.rng_seed };
    Config { rng_seed, failure_persistence: None, ..usual }
}
