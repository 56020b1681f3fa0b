"""The regression suite of `harness check`: small seeded work, held to a stored baseline."""
