"""What a dataset holds, in numbers: `harness data stats`, and the suites that have `describe:`."""
